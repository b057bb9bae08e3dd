# @package _global_
defaults:
  - override /model: cnn
sweep:
  trials: 20
  space:
    model.channels: choice([32], [16,32], [32,64], [16,32,64], [32,64,128])
    model.kernel_size: choice(3, 5)
    model.pooling: choice(max, mean, stochastic)
    model.dropout: interval(0.0, 0.5)
    optimizer.lr:
      - {when: {optimizer: sgd}, values: "tag(log, interval(0.01, 0.3))"}
      - {when: {optimizer: adadelta}, values: "tag(log, interval(0.3, 3))"}
      - {values: "tag(log, interval(5e-4, 1e-2))"}
