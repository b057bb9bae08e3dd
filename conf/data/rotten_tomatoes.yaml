# @package _global_
defaults:
  - /data/text@_global_
  - _self_

data:
  path: cornell-movie-review-data/rotten_tomatoes
  input: text
  target: label
