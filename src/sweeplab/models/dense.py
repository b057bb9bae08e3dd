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
        # Random numbers are slow on a CPU, so each one of 64 bits decides four values.
        bits = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        lowest_kept = min(round(self.p * 2**16), 2**16 - 1) - 2**15
        return input * draws.to(torch.float32).ge_(lowest_kept).div_(1 - self.p).to(input.dtype)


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
