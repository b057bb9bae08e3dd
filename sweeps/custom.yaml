# @package _global_
# The starting space for a model that has no sweep file of its own.
sweep:
  trials: 20
  space:
    optimizer.lr:
      - {when: {optimizer: sgd}, values: "tag(log, interval(0.01, 0.3))"}
      - {when: {optimizer: adadelta}, values: "tag(log, interval(0.3, 3))"}
      - {values: "tag(log, interval(1e-4, 1e-2))"}
