"""The layer table: output shapes, parameters and receptive fields, from one forward pass."""

from typing import Any

import torch
from torch import Tensor, nn

from sweeplab.errors import DoesNotFit


def count_parameters(network: nn.Module) -> int:
    return sum(weight.numel() for weight in network.parameters())


@torch.no_grad()
def layer_table(network: nn.Module, x: Tensor) -> tuple[list[dict[str, Any]], Any]:
    """The table's rows and the network's output. Refuses a network that cannot take x."""
    rows: list[dict[str, Any]] = []
    names = {module: name for name, module in network.named_modules()}
    field: int | None = 1  # input positions that one unit sees along an axis; None for all
    jump, current = 1, "its first step"

    def before(module: nn.Module, inputs: tuple[Any, ...]) -> None:
        nonlocal current
        given = inputs[0] if inputs and isinstance(inputs[0], Tensor) else x
        current = f"layer {names[module]} ({type(module).__name__}), given {_shape(given)}"

    def after(module: nn.Module, _: Any, output: Any) -> None:
        nonlocal field, jump
        kind = type(module).__name__
        if isinstance(module, nn.Linear) or kind.startswith(("Adaptive", "ConvTranspose")):
            field = None
        elif field and hasattr(module, "kernel_size"):
            size, stride, gap = (_first(module, a) for a in ("kernel_size", "stride", "dilation"))
            field, jump = field + (size - 1) * gap * jump, jump * stride
        if isinstance(output, Tensor) and kind != "Identity":
            shape = (x.shape[1], output.shape[-1]) if kind == "Embedding" else output.shape[1:]
            parameters = sum(weight.numel() for weight in module.parameters(recurse=False))
            rows.append(
                {"layer": names[module], "type": kind, "output": "×".join(map(str, shape))}
                | {"parameters": parameters, "receptive_field": field or "all"}
            )

    layers = [m for m in names if list(m.parameters(recurse=False)) or not list(m.children())]
    hooks = [module.register_forward_pre_hook(before) for module in layers]
    hooks += [module.register_forward_hook(after) for module in layers]
    try:
        return rows, network.eval()(x)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise DoesNotFit(f"The network does not fit its input at {current}: {error}") from error
    finally:
        network.train()
        for hook in hooks:
            hook.remove()


def _first(module: nn.Module, attribute: str) -> int:
    value = getattr(module, attribute, None) or 1
    return value[0] if isinstance(value, tuple | list) else value


def _shape(x: Tensor) -> str:
    return "×".join(map(str, x.shape[1:]))
