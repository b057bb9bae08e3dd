_target_: torch.optim.Adadelta
lr: 1.0
rho: 0.95
weight_decay: 0.0
