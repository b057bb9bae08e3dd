# @package _global_
defaults:
  - /data/text@_global_
  - _self_

data:
  path: stanfordnlp/sst2
  input: sentence
  target: label
