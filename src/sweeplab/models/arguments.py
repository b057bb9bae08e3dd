"""Argument types. Configs are checked against these annotations before any training."""

from typing import Annotated, Literal

from pydantic import Field
from torch import nn

Size = Annotated[int, Field(ge=1, le=16_384)]
Sizes = Annotated[list[Size], Field(min_length=1)]
Probability = Annotated[float, Field(ge=0, lt=1)]
Padding = Literal["same", "valid"] | Annotated[int, Field(ge=0)]
Pooling = Literal["max", "mean", "stochastic"]
Activation = Literal["relu", "gelu", "tanh", "sigmoid"]
EmbeddingMode = Literal["rand", "static", "non-static", "multichannel", "contextual"]

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
