"""The CNN's blocks, a bottleneck, and the blocks mirrored with transposed convolutions."""

import math
from itertools import pairwise

from torch import Tensor, nn

from sweeplab.models.arguments import ACTIVATIONS, Activation, Padding, Pooling, Size, Sizes
from sweeplab.models.blocks import Blocks, channels_last, layer
from sweeplab.models.matmul import Linear
from sweeplab.spec import DataSpec


class Autoencoder(nn.Module):
    def __init__(
        self,
        data: DataSpec,
        channels: Sizes,
        bottleneck: Size,
        kernel_size: Size = 3,
        stride: Size = 1,
        padding: Padding = "same",
        pooling: Pooling = "max",
        pool_size: Size = 2,
        activation: Activation = "relu",
        batch_norm: bool = False,
    ) -> None:
        super().__init__()
        self.blocks = Blocks(
            data.shape, channels, 1, kernel_size, stride, padding,
            pooling, pool_size, activation, batch_norm,
        )  # fmt: skip
        inner = self.blocks.shapes[-1]
        self.code = Linear(math.prod(inner), bottleneck)
        self.expand = nn.Sequential(Linear(bottleneck, math.prod(inner)), nn.Unflatten(1, inner))
        self.decoder = nn.Sequential()
        for source, target in pairwise(reversed(self.blocks.shapes)):
            if batch_norm:
                self.decoder.append(layer("BatchNorm", len(source) - 1)(source[0]))
            self.decoder.append(ACTIVATIONS[activation]())
            self.decoder.append(_mirror(source, target, kernel_size, stride * pool_size))

    def forward(self, x: Tensor) -> Tensor:
        return self.decoder(channels_last(self.expand(self.code(self.blocks(x).flatten(1)))))


def _mirror(source: tuple[int, ...], target: tuple[int, ...], kernel: int, step: int) -> nn.Module:
    """A transposed convolution whose output is exactly `target`, odd sizes included."""
    kernels, crops = [], []
    for have, want in zip(source[1:], target[1:], strict=True):
        needed = want - (have - 1) * step  # the kernel that gives `want` with nothing cropped
        crops.append(max(0, math.ceil((kernel + step - 1 - needed) / 2)))
        kernels.append(needed + 2 * crops[-1])
    return layer("ConvTranspose", len(kernels))(source[0], target[0], kernels, step, crops)
