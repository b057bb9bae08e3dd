# @package _global_
defaults:
  - /data/auto@data
  - _self_

data:
  kind: text
  batch_size: 50
trainer:
  max_epochs: 6
patience: 3
