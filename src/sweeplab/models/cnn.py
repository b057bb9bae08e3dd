"""One convolutional network for signals, images and volumes."""

import math

from torch import Tensor, nn

from sweeplab.models.arguments import Activation, Padding, Pooling, Probability, Size, Sizes
from sweeplab.models.blocks import Blocks, layer
from sweeplab.models.dense import dense_layers
from sweeplab.spec import DataSpec


class CNN(nn.Module):
    def __init__(
        self,
        data: DataSpec,
        channels: Sizes,
        depth: Size = 1,
        kernel_size: Size = 3,
        stride: Size = 1,
        padding: Padding = "same",
        pooling: Pooling = "max",
        pool_size: Size = 2,
        activation: Activation = "relu",
        batch_norm: bool = False,
        global_pooling: bool = False,
        hidden: list[Size] | None = None,
        dropout: Probability = 0.0,
    ) -> None:
        super().__init__()
        self.blocks = Blocks(
            data.shape, channels, depth, kernel_size, stride, padding,
            pooling, pool_size, activation, batch_norm,
        )  # fmt: skip
        width, *space = self.blocks.shapes[-1]
        self.pool = layer("AdaptiveAvgPool", len(space))(1) if global_pooling else nn.Identity()
        width *= 1 if global_pooling else math.prod(space)
        self.head = dense_layers(width, hidden or [], data.outputs, activation, dropout, batch_norm)

    def forward(self, x: Tensor) -> Tensor:
        # With channels last in memory too, flattening copies nothing.
        return self.head(self.pool(self.blocks(x)).movedim(1, -1).flatten(1))
