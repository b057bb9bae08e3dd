_target_: torch.optim.Adam
lr: 0.002
weight_decay: 0.0
