# @package _global_
# California housing. Give housing.csv as data.path.
defaults:
  - override /model: dnn
  - override /optimizer: adamw
  - override /loss: huber
  - override /data: table
data:
  target: median_house_value
  batch_size: 128
model:
  hidden: [256, 256, 128]
  dropout: 0.05
optimizer:
  lr: 0.004
trainer:
  max_epochs: 80
patience: null
