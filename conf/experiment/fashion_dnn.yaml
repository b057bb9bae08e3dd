# @package _global_
# Fashion-MNIST. Give data.path, or it is fetched from the Hub.
defaults:
  - override /model: dnn
  - override /optimizer: adamw
  - override /data: image
data:
  path: zalando-datasets/fashion_mnist
  batch_size: 128
model:
  hidden: [512, 256]
  batch_norm: true
  dropout: 0.2
optimizer:
  lr: 0.003
  weight_decay: 0.05
trainer:
  max_epochs: 20
patience: null
