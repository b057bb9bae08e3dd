"""Kim 2014: parallel convolutions over word vectors, pooled over time."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from sweeplab.models.arguments import Activation, EmbeddingMode, Probability, Size
from sweeplab.models.dense import Dropout
from sweeplab.models.text_convolution import TextConvolution
from sweeplab.models.words import Words
from sweeplab.spec import DataSpec

Span = Annotated[int, Field(ge=1, le=128)]


class TextCNN(nn.Module):
    def __init__(
        self,
        data: DataSpec,
        kernel_sizes: Annotated[list[Span], Field(min_length=1)],
        channels: Size,
        embedding_mode: EmbeddingMode,
        pooling: Literal["max", "mean", "k-max"] = "max",
        k: Span = 3,
        activation: Activation = "relu",
        dropout: Probability = 0.0,
        word_dropout: Probability = 0.0,
        max_norm: Annotated[float, Field(gt=0)] | None = None,
        vector_lr: Annotated[float, Field(gt=0)] = 1.0,
        int8: bool = False,
    ) -> None:
        super().__init__()
        kept = {"max": 1, "k-max": k, "mean": None}[pooling]
        self.max_norm = max_norm
        self.words = Words(data, embedding_mode, word_dropout, vector_lr)
        self.convolution = TextConvolution(
            data.width, kernel_sizes, channels, activation, kept, int8
        )
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(len(kernel_sizes) * channels * (kept or 1), data.outputs)

    def forward(self, x: Tensor, dense: bool = False) -> Tensor:
        compiled = x.is_cpu and self.output.weight.dtype in (torch.float32, torch.float64)
        vectors = self.words.pack(x) if compiled and not dense else self.words(x)
        return self.output(self.dropout(self.convolution(vectors)))

    @torch.no_grad()
    def after_step(self) -> None:
        """Called after each optimizer step: Kim's limit on each class's weight vector."""
        if self.max_norm:
            self.output.weight.renorm_(2, 0, self.max_norm)
