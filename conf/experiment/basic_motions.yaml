# @package _global_
# BasicMotions, six motion sensors. Give its .npz file as data.path.
defaults:
  - override /model: cnn
  - override /data: array
data:
  batch_size: 8
  val_fraction: 0.2
model:
  channels: [32, 64]
  kernel_size: 7
  global_pooling: true
  hidden: []
trainer:
  max_epochs: 40
patience: null
