# @package _global_
# Kim's 2014 architecture: kernels of 3, 4 and 5 words, with 100 channels each.
defaults:
  - override /model: textcnn
model:
  kernel_sizes: [3, 4, 5]
  channels: 100
  dropout: 0.5
  max_norm: 3
