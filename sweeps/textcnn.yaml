# @package _global_
defaults:
  - override /model: textcnn
sweep:
  trials: 30
  space:
    model.embedding_mode: choice(rand, static, non-static, multichannel)
    model.kernel_sizes: choice([1,2], [1,2,3], [2,3,4], [3,4,5], [1,3,5], [2,5,8], [6,7])
    model.channels: range(50, 301, 50)
    model.dropout: interval(0.1, 0.7)
    optimizer.lr:
      - {when: {optimizer: sgd}, values: "tag(log, interval(0.01, 0.3))"}
      - {when: {optimizer: adadelta}, values: "tag(log, interval(0.3, 3))"}
      - {values: "tag(log, interval(5e-4, 6e-3))"}
