# @package _global_
defaults:
  - override /model: dnn
sweep:
  trials: 30
  space:
    model.hidden: choice([], [64], [256], [256,128], [512,256], [256,256,128])
    model.activation: choice(relu, gelu, tanh, sigmoid)
    model.batch_norm: choice(false, true)
    model.dropout: interval(0.0, 0.5)
    optimizer.lr:
      - {when: {optimizer: sgd}, values: "tag(log, interval(0.01, 0.3))"}
      - {when: {optimizer: adadelta}, values: "tag(log, interval(0.3, 3))"}
      - {values: "tag(log, interval(3e-4, 2e-2))"}
