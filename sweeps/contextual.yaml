# @package _global_
defaults:
  - override /model: textcnn
model:
  embedding_mode: contextual
sweep:
  trials: 16
  space:
    model.kernel_sizes: choice([1], [1,2], [1,2,3], [1,3,5], [3,4,5])
    model.channels: range(50, 251, 50)
    model.dropout: interval(0.1, 0.7)
    optimizer.lr:
      - {when: {optimizer: sgd}, values: "tag(log, interval(0.01, 0.3))"}
      - {when: {optimizer: adadelta}, values: "tag(log, interval(0.3, 3))"}
      - {values: "tag(log, interval(5e-4, 6e-3))"}
