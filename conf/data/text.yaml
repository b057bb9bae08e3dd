# @package _global_
defaults:
  - /data/auto@data
  - _self_

data:
  kind: text
  batch_size: 50
loss:
  label_smoothing: 0.1
trainer:
  max_epochs: 6
patience: 3
