"""Fully connected layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sweeplab.models.arguments import ACTIVATIONS, Activation
from sweeplab.models.matmul import Linear


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        # On a CPU, comparing uniform numbers is several times faster than `bernoulli_`.
        return input * torch.rand_like(input).ge_(self.p).div_(1 - self.p)


def dense_layers(
    inputs: int,
    hidden: Sequence[int],
    outputs: int,
    activation: Activation,
    dropout: float,
    batch_norm: bool,
) -> nn.Sequential:
    layers = nn.Sequential()
    for width in hidden:
        layers.append(Linear(inputs, width, bias=not batch_norm))
        if batch_norm:
            layers.append(nn.BatchNorm1d(width))
        layers.append(ACTIVATIONS[activation]())
        if dropout:
            layers.append(Dropout(dropout))
        inputs = width
    return layers.append(Linear(inputs, outputs))
