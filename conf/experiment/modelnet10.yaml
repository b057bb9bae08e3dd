# @package _global_
# ModelNet10 as 30×30×30 voxels. Give its .npz file as data.path.
defaults:
  - override /model: cnn
  - override /optimizer: adamw
  - override /data: array
model:
  channels: [16, 32, 64]
  hidden: [128]
  dropout: 0.3
loss:
  class_weights: balanced
  label_smoothing: 0.05
sweep:
  metric: val/macro_f1
trainer:
  max_epochs: 6
patience: null
