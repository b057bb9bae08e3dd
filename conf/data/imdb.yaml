# @package _global_
defaults:
  - /data/text@_global_
  - _self_

data:
  path: stanfordnlp/imdb
  input: text
  target: label
