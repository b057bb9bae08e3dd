_target_: sweeplab.models.CNN
reads: [image, array]
channels: [32, 64]
depth: 1 # convolutions a block
kernel_size: 3
stride: 1
padding: same
pooling: max
pool_size: 2
activation: relu
batch_norm: true
global_pooling: false
hidden: [128]
dropout: 0.2
