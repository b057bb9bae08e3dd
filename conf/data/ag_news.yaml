# @package _global_
defaults:
  - /data/text@_global_
  - _self_

data:
  path: fancyzhx/ag_news
  input: text
  target: label
