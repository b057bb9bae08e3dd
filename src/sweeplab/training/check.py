"""Finds the mistakes in a config's `_target_` sections without training."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

import pydantic
import pytorch_lightning as pl
import torch

from sweeplab.config.schema import Config, explain
from sweeplab.errors import Problems, UsageError
from sweeplab.inference.networks import arguments, build_network, locate
from sweeplab.storage import digest
from sweeplab.training.fit import examine
from sweeplab.training.jobs import Check, Seat
from sweeplab.training.optimizers import build_optimizer
from sweeplab.training.trainer import build_trainer


def check(job: Check, seat: Seat) -> None:
    problems, seen = Problems(), set()
    for config in job.configs:
        for name, checker in (("model", _model), ("optimizer", _optimizer), ("trainer", _trainer)):
            section = getattr(config, name), config.callbacks if name == "trainer" else None
            if (key := digest(section)) not in seen:
                seen.add(key)
                with problems.noting():
                    checker(config, seat)
    problems.raise_any()
    for data in job.inputs:
        examine(build_network(job.configs[0].model, data.spec), job.configs[0], data)


def _model(config: Config, _: Seat) -> None:
    _check_arguments("model", locate(config.model["_target_"]), arguments(config.model), "data")


def _optimizer(config: Config, _: Seat) -> None:
    _check_arguments(
        "optimizer", locate(config.optimizer["_target_"]), arguments(config.optimizer), "params"
    )
    _attempt("optimizer", lambda: build_optimizer(config, torch.nn.Linear(1, 1)))


def _trainer(config: Config, seat: Seat) -> None:
    _check_arguments("trainer", pl.Trainer, config.trainer, "")
    if config.trainer.get("max_epochs") == 0 or config.trainer.get("limit_val_batches") == 0:
        raise UsageError("trainer.max_epochs and trainer.limit_val_batches should be above 0.")
    _attempt(
        "trainer", lambda: build_trainer(config, Seat(seat.accelerator, gpu=seat.gpu), [], None)
    )


def _attempt(section: str, build: Callable[[], object]) -> None:
    try:
        build()
    except Exception as error:  # the libraries refuse arguments with many kinds of error
        raise UsageError(f"{section}: {error.__cause__ or error}") from None


def _check_arguments(
    section: str, target: Callable[..., Any], given: dict[str, Any], ours: str
) -> None:
    """Against the names and annotations of the target's signature. We pass `ours` ourselves."""
    try:
        function = getattr(target, "__init__") if inspect.isclass(target) else target  # noqa: B009
        hints = typing.get_type_hints(function, include_extras=True)
    except NameError:  # annotations that exist only for type checkers
        hints = {}
    fields: dict[str, Any] = {}
    parameters = inspect.signature(target).parameters.values()
    for parameter in parameters:
        name = parameter.name
        if name != ours and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            typed = name in given and "_target_" not in str(given[name])
            default = ... if parameter.default is parameter.empty else None
            hint = hints.get(name, Any) if typed else Any
            fields[f"f_{name}"] = hint, pydantic.Field(default, alias=name)
    open_ended = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
    settings = pydantic.ConfigDict(
        arbitrary_types_allowed=True, extra="allow" if open_ended else "forbid"
    )
    try:
        checked = pydantic.create_model("Arguments", __config__=settings, **fields).model_validate(
            given
        )
    except pydantic.ValidationError as error:
        known = {name.removeprefix("f_"): None for name in fields}
        raise UsageError(explain(error, known | given, f"{section}.")) from None
    for name, value in given.items():
        # Pydantic would convert these, and the target gets them as they are.
        kind = type(getattr(checked, f"f_{name}", value))
        if (
            isinstance(value, str | float)
            and kind in (int, float, bool)
            and kind is not type(value)
        ):
            raise UsageError(f"{section}.{name}={value!r} should be of type {kind.__name__}.")
