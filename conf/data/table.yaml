# @package _global_
defaults:
  - /data/auto@data
  - _self_

data:
  kind: table
  batch_size: 64
trainer:
  max_epochs: 40
patience: 15
