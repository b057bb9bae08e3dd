_target_: sweeplab.models.Autoencoder
reads: [image, array]
reconstructs: true
channels: [16, 32]
kernel_size: 3
stride: 1
padding: same
pooling: max
pool_size: 2
activation: relu
batch_norm: false
bottleneck: 16
