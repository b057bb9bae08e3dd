name: one_cycle
warmup: 0.1 # share of the steps spent rising to optimizer.lr
