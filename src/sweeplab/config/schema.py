"""The composed config, typed. Sections with a `_target_` are checked against that class."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sweeplab.errors import UsageError, listing, suggestion
from sweeplab.terminal import without_credentials

MAX_TOKENS, MAX_IMAGE_SIDE = 20_000, 1024
MODEL_FACTS = ("reads", "reconstructs")  # keys of a model's YAML that are not its arguments

Auto = Literal["auto"]
Filled = Annotated[str, Field(min_length=1)]  # an unset shell variable must not mean "default"
Count = Annotated[int, Field(ge=1, strict=True)]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31, strict=True)]


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    part = r"(\d+(?:\.\d+)?)([dhms]?)"
    if not re.fullmatch(f"(?:{part})+", value):
        raise ValueError("should be a time such as 90s, 10m or 1h30m")
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
    return sum(float(number) * units[unit] for number, unit in re.findall(part, value))


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class DataConfig(Section):
    kind: Literal["auto", "text", "table", "image", "array"] = "auto"
    path: Filled | None = None
    val_path: Filled | None = None
    test_path: Filled | None = None
    name: str | None = None
    revision: str | None = None
    input: str | list[str] = "auto"
    target: str = "auto"
    labels: list[str] | dict[str, str] | None = None
    task: Literal["auto", "classification", "regression"] = "auto"
    header: Auto | bool = "auto"
    encoding: str = "auto"
    separator: str = "auto"
    decimal: Literal["auto", "point", "comma"] = "auto"
    day_first: Auto | bool = "auto"
    seed: Seed = 0
    val_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.1
    test_fraction: Share = 0.1
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    batch_size: Count = 64
    max_length: Auto | Annotated[Count, Field(le=MAX_TOKENS)] = "auto"
    image_size: Auto | Annotated[Count, Field(le=MAX_IMAGE_SIDE)] = "auto"
    channel_axis: Literal["auto", "first", "last", "none"] = "auto"
    flip: bool = False
    shift: Annotated[int, Field(ge=0, le=MAX_IMAGE_SIDE)] = 0


class EmbeddingsConfig(Section):
    source: Filled | None
    revision: str | None = None
    dim: Annotated[Count, Field(le=4096)] = 300


class SchedulerConfig(Section):
    name: Literal["constant", "cosine", "one_cycle"]
    warmup: Share = 0.1


class LossConfig(Section):
    name: Literal["auto", "cross_entropy", "mse", "mae", "huber"]
    class_weights: Literal["balanced"] | list[Annotated[float, Field(gt=0)]] | None = None
    label_smoothing: Share = 0.0
    delta: Annotated[float, Field(gt=0)] = 1.0


class TrackingConfig(Section):
    uri: str | None
    experiment: str | None
    tags: dict[Annotated[str, Field(pattern=r"^[\w\-. /]+$", max_length=250)], str | bool]
    register_as: Annotated[str, Field(pattern=r"^[^/:]+$")] | None


class ConfirmConfig(Section):
    top: Annotated[int, Field(ge=0)]
    seeds: Count


class SweepConfig(Section):
    name: Annotated[str, Field(pattern=r"^\w[\w\-. ]*$", max_length=100)] | None
    space: dict[str, Any] | None = None
    metric: str
    direction: Literal["auto", "maximize", "minimize"]
    limits: dict[Literal["model/parameters"], Annotated[float, Field(gt=0)]]
    trials: Count | None
    timeout: Annotated[float, BeforeValidator(_seconds), Field(gt=0)] | None
    workers: Auto | Annotated[Count, Field(le=1024)]
    sampler: Literal["tpe", "random", "grid", "gp"]
    pruner: Literal["halving", "median", "hyperband", "none"] | None
    confirm: ConfirmConfig
    cluster: str | None


class Config(Section):
    seed: Seed
    patience: Count | None
    threads: Auto | Count
    data: DataConfig
    embeddings: EmbeddingsConfig
    model: dict[str, Any]
    optimizer: dict[str, Any]
    scheduler: SchedulerConfig
    loss: LossConfig
    trainer: dict[str, Any]
    callbacks: dict[str, dict[str, Any]] | list[dict[str, Any]]
    tracking: TrackingConfig
    sweep: SweepConfig

    def stored(self) -> dict[str, Any]:
        """What one training depends on, safe to write down."""
        stored = self.model_dump(exclude={"tracking", "sweep"})
        stored["sweep"] = {"metric": self.sweep.metric, "direction": self.sweep.direction}
        return scrubbed(stored)


def validate(values: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise UsageError(explain(error, values)) from None


def explain(error: ValidationError, values: dict[str, Any], prefix: str = "") -> str:
    """One line a key, with the value received and the rule it broke."""
    rules: dict[str, list[str]] = {}
    for problem in error.errors():
        path, parent = [], values
        value: Any = values
        for step in problem["loc"]:  # also names the members of a union, which are not keys
            if isinstance(value, dict) and (step in value or problem["type"] == "missing"):
                path.append(str(step))
                parent, value = value, value.get(step)
        key = prefix + ".".join(path)
        if problem["type"] == "extra_forbidden":
            others = [name for name in parent if name != path[-1]]
            rules[f"{key} is not a known key."] = [
                f"Keys: {listing(others, 30)}.{suggestion(path[-1], others)}"
            ]
        elif problem["type"] == "missing":
            rules[key] = ["needs a value."]
        else:
            rule = re.sub("^(Input|Value error,|String|List) should ", "", problem["msg"])
            found = rules.setdefault(f"{key}={value} should", [])
            found.append(f"or {rule}" if found else rule)
    lines = (f"{key} {' '.join(found)}" for key, found in rules.items())
    return "\n".join(line if line.endswith((".", "?")) else f"{line}." for line in lines)


def scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: scrubbed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [scrubbed(inner) for inner in value]
    return without_credentials(value) if isinstance(value, str) else value


def flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys as Hydra's dotted names."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
