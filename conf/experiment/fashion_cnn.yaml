# @package _global_
# Fashion-MNIST. Give data.path, or it is fetched from the Hub.
defaults:
  - override /model: cnn
  - override /optimizer: adamw
  - override /data: image
data:
  path: zalando-datasets/fashion_mnist
  batch_size: 128
  flip: true
model:
  channels: [32, 64]
  hidden: [256]
  dropout: 0.3
optimizer:
  lr: 0.004
  weight_decay: 0.05
loss:
  label_smoothing: 0.05
trainer:
  max_epochs: 10
patience: null
