"""A fully connected network of any depth; with no hidden layer, the perceptron."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sweeplab.models.arguments import Activation, EmbeddingMode, Probability, Size
from sweeplab.models.dense import dense_layers
from sweeplab.models.words import Words
from sweeplab.spec import DataSpec


class MeanOfWords(nn.Module):
    def __init__(self, data: DataSpec, mode: EmbeddingMode) -> None:
        super().__init__()
        self.words = Words(data, mode)

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu:
            rows, tokens, starts = self.words.pack(x)
            return F.embedding_bag(torch.from_numpy(tokens), rows, torch.from_numpy(starts[:-1]))
        vectors, lengths = self.words(x)
        return vectors.sum(1) / lengths.clamp(min=1)[:, None]


class DNN(nn.Module):
    def __init__(
        self,
        data: DataSpec,
        hidden: list[Size],
        activation: Activation = "relu",
        dropout: Probability = 0.0,
        batch_norm: bool = False,
        embedding_mode: EmbeddingMode = "rand",
    ) -> None:
        super().__init__()
        text = data.kind == "text"
        self.input = MeanOfWords(data, embedding_mode) if text else nn.Flatten()
        width = data.width if text else math.prod(data.shape)
        self.layers = dense_layers(width, hidden, data.outputs, activation, dropout, batch_norm)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(self.input(x))
