# @package _global_
defaults:
  - /data/auto@data
  - _self_

data:
  kind: array
  batch_size: 32
trainer:
  max_epochs: 30
patience: 15
