# @package _global_
defaults:
  - /data/text@_global_
  - _self_

data:
  path: SetFit/TREC-QC
  input: text
  target: label_coarse_text
