# @package _global_
defaults:
  - /data/image@_global_
  - _self_

data:
  path: uoft-cs/cifar10
  input: img
  target: label
