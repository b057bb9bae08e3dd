# @package _global_
defaults:
  - /data/image@_global_
  - _self_

data:
  path: ylecun/mnist
  input: image
  target: label
