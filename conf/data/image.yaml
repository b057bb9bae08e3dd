# @package _global_
defaults:
  - /data/auto@data
  - _self_

data:
  kind: image
  batch_size: 64
trainer:
  max_epochs: 15
patience: 8
