"""Pairs the model with a kind of data when the user named only one of them, or neither."""

from collections.abc import Callable
from typing import Any

from sweeplab.config.compose import Composer
from sweeplab.config.schema import Config, DataConfig
from sweeplab.errors import UsageError, listing
from sweeplab.spec import DataSpec

_KINDS = ["text", "table", "image", "array"]
_USUAL_MODEL = {"text": "textcnn", "table": "dnn", "image": "cnn", "array": "cnn"}


def pair(
    composer: Composer, models: list[dict[str, Any]], kind_of: Callable[[DataConfig], str]
) -> dict[str, str]:
    """The group options to add. `models` has the params of each model that the user chose."""
    data = composer.config().data
    sections = [composer.values(params)["model"] for params in models]
    readable = [
        kind
        for kind in (sections[0].get("reads", _KINDS) if sections else _KINDS)
        if all(kind in s.get("reads", _KINDS) for s in sections)
    ]
    if not readable or len({bool(section.get("reconstructs")) for section in sections}) > 1:
        raise UsageError("These models cannot be compared: they share no kind of data and task.")
    kind: str = data.kind
    if kind == "auto":
        kind = kind_of(data) if data.path else readable[0]
        kind = "text" if kind == "table" and readable == ["text"] else kind
    if kind not in readable:
        able = [
            name for name in composer.groups["model"]
            if kind in composer.values({"model": name})["model"].get("reads", _KINDS)
        ]  # fmt: skip
        raise UsageError(
            f"{listing(map(model_name, sections))} cannot read {kind} data. Use "
            f"model={'|'.join(able)}, or data={'|'.join(readable)}."
        )
    added = {"data": kind} if composer.choices().get("data") == "auto" else {}
    return added if models else added | {"model": _USUAL_MODEL[kind]}


def model_name(section: dict[str, Any]) -> str:
    return str(section.get("_target_")).rpartition(".")[2].lower()


def check_settings(config: Config) -> None:
    """Mistakes between sections that show without the data."""
    for name in ("model", "optimizer"):
        if not isinstance(getattr(config, name).get("_target_"), str):
            raise UsageError(f"The {name} config needs a _target_, such as my_module.MyClass.")
    mode, data = config.model.get("embedding_mode", "rand"), config.data
    if data.kind == "text" and mode != "rand" and not config.embeddings.source:
        raise UsageError(f"embeddings=none leaves only model.embedding_mode=rand, not {mode}.")
    if data.val_fraction * (not data.val_path) + data.test_fraction * (not data.test_path) >= 1:
        raise UsageError("data.val_fraction and data.test_fraction should add up to less than 1.")
    if (data.flip or data.shift) and data.kind not in ("image", "array"):
        raise UsageError("data.flip and data.shift are for images and arrays.")
    if not data.path and (data.val_path or data.test_path):
        raise UsageError("data.val_path and data.test_path need a data.path.")


def check_task(config: Config, data: DataSpec) -> None:
    loss, classifies = config.loss, data.task == "classification"
    if loss.name != "auto" and (loss.name == "cross_entropy") != classifies:
        raise UsageError(
            f"loss={loss.name} does not suit {data.task}. Use loss=auto, or set data.task."
        )
    if loss.class_weights is not None and (
        not classifies
        or (loss.class_weights != "balanced" and len(loss.class_weights) != len(data.classes))
    ):
        raise UsageError(
            "loss.class_weights should be balanced, or one number for each class: "
            f"{listing(data.classes) or 'there are none'}."
        )
