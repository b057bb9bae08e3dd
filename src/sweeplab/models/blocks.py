"""The convolutional blocks of the CNN and the autoencoder, with their shape arithmetic."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sweeplab.errors import DoesNotFit
from sweeplab.models.arguments import ACTIVATIONS, Activation, Padding, Pooling
from sweeplab.models.pooling import pool

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def layer(name: str, dimensions: int) -> type[nn.Module]:
    return getattr(nn, f"{name}{dimensions}d")


def channels_last(x: Tensor) -> Tensor:
    """The layout in which convolutions and pooling vectorise over channels."""
    return x.to(memory_format=_CHANNELS_LAST[x.dim()]) if x.dim() in _CHANNELS_LAST else x


class Blocks(nn.Sequential):
    """`shapes` holds (channels, *space) of the input and after each block."""

    def __init__(
        self,
        shape: tuple[int, ...],
        channels: Sequence[int],
        depth: int,
        kernel_size: int,
        stride: int,
        padding: Padding,
        pooling: Pooling,
        pool_size: int,
        activation: Activation,
        batch_norm: bool,
    ) -> None:
        super().__init__()
        self.shapes = [shape]
        width, *space = shape
        dimensions = len(space)
        if not 1 <= dimensions <= 3:
            raise DoesNotFit(f"Convolutions take 1 to 3 dimensions, and the inputs are {shape}.")
        if isinstance(padding, int):
            margin = 2 * padding  # both sides together
        else:
            margin = kernel_size - 1 if padding == "same" else 0
        for number, out in enumerate(channels, 1):
            for step in (stride, *[1] * (depth - 1)):
                space = _slide(space, kernel_size, step, margin, f"block {number}'s convolution")
                if margin % 2:
                    self.append(layer("ZeroPad", dimensions)((0, 1) * dimensions))
                convolution = layer("Conv", dimensions)
                self.append(
                    convolution(width, out, kernel_size, step, margin // 2, bias=not batch_norm)
                )
                if batch_norm:
                    self.append(layer("BatchNorm", dimensions)(out))
                self.append(ACTIVATIONS[activation]())
                width = out
            if pool_size > 1:
                space = _slide(space, pool_size, pool_size, 0, f"block {number}'s pooling")
                # A rising activation commutes with the maximum, and has less to do after it.
                earlier = pooling == "max" and activation != "gelu"
                self.insert(len(self) - earlier, pool(pooling, pool_size, dimensions))
            self.shapes.append((width, *space))
        for weight in self.parameters():
            weight.data = channels_last(weight.data)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(channels_last(input))


def _slide(space: list[int], window: int, stride: int, margin: int, name: str) -> list[int]:
    if min(space) + margin < window:
        raise DoesNotFit(
            f"The network does not fit its input: {name} has a window of {window} and gets "
            f"{'×'.join(map(str, space))}. Use fewer blocks, or a smaller kernel, stride or pool."
        )
    return [(size + margin - window) // stride + 1 for size in space]
