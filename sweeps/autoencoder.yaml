# @package _global_
# The bottleneck is not searched: a wider one always reconstructs better.
defaults:
  - override /model: autoencoder
sweep:
  trials: 20
  space:
    model.channels: choice([16], [32], [16,32], [32,64], [16,32,64])
    model.kernel_size: choice(3, 5)
    model.pooling: choice(max, mean)
    model.activation: choice(relu, gelu, tanh)
    optimizer.lr:
      - {when: {optimizer: sgd}, values: "tag(log, interval(0.01, 0.3))"}
      - {when: {optimizer: adadelta}, values: "tag(log, interval(0.3, 3))"}
      - {values: "tag(log, interval(5e-4, 1e-2))"}
