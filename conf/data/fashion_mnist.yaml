# @package _global_
defaults:
  - /data/image@_global_
  - _self_

data:
  path: zalando-datasets/fashion_mnist
  input: image
  target: label
