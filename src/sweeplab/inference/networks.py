"""Builds a network from its config section, and runs it over encoded rows."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from sweeplab import models
from sweeplab.config.schema import MODEL_FACTS
from sweeplab.data.rows import Rows
from sweeplab.errors import UsageError
from sweeplab.spec import DataSpec

_BUNDLED = {f"sweeplab.models.{name}": getattr(models, name) for name in models.__all__}


def is_bundled(section: dict[str, Any]) -> bool:
    return section["_target_"] in _BUNDLED


def arguments(section: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in section.items() if not k.startswith("_") and k not in MODEL_FACTS}


def locate(target: str) -> Callable[..., Any]:
    from hydra._internal.utils import _locate

    try:
        return _locate(target)
    except (ImportError, ValueError) as error:
        raise UsageError(
            f"_target_: {target} cannot be imported: {error.__cause__ or error}"
        ) from None


def build_network(section: dict[str, Any], data: DataSpec) -> nn.Module:
    """A bundled model gets its arguments as plain values: nothing that they name is run."""
    if is_bundled(section):
        return _BUNDLED[section["_target_"]](data, **arguments(section))
    from hydra.utils import instantiate

    build = locate(section["_target_"])
    given = {"data": data} if "data" in inspect.signature(build).parameters else {}
    return build(**given, **instantiate(arguments(section), _convert_="all"))


def snapshot(network: nn.Module) -> dict[str, Tensor]:
    return {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in network.state_dict().items()
    }


def restore_network(section: dict[str, Any], data: DataSpec, weights: bytes) -> nn.Module:
    with torch.random.fork_rng([]):
        network = build_network(section, data)
    network.load_state_dict(safetensors.torch.load(weights))
    return network.eval()


def run_network(
    network: nn.Module, rows: Rows, numbers: np.ndarray
) -> Iterator[tuple[Tensor, Tensor]]:
    """Inputs and outputs, a batch at a time."""
    packed = isinstance(network, models.TextCNN) and bool(network.convolution.k)
    for batch in rows.in_batches(numbers, packed):
        with torch.no_grad():
            x = rows.take(batch)
            result = x, network(x)
        yield result
