"""Hydra's override grammar, made safe for the paths and column names that people type."""

import functools
import re
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from sweeplab.errors import UsageError
from sweeplab.storage import user_path

_PATHS = {"data.path", "data.val_path", "data.test_path", "embeddings.source"}
# Taken as typed: `007` is a name here, and `a,b` or `x(1)` is not a sweep.
_LITERAL = _PATHS | {
    *("data.input", "data.target", "data.separator", "data.name", "data.revision"),
    *("tracking.uri", "tracking.experiment", "tracking.register_as"),
    *("sweep.name", "sweep.cluster", "embeddings.revision"),
}
# Sections that take keys which their YAML does not list, so no `+` is needed.
_OPEN = ("trainer.", "optimizer.", "tracking.tags", "sweep.limits", "sweep.space", "callbacks")
_HYDRA_EQUIVALENTS = {
    "sweeper": "use `sweeplab sweep` with sweep.sampler, sweep.pruner and sweep.trials",
    "launcher": "use sweep.workers for local processes, or sweep.cluster for a Dask cluster",
}


@functools.cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


def parse(text: str) -> Override:
    try:
        return _parser().parse_override(text)
    except HydraException as error:
        cause = str(error).strip().splitlines()[0]
        raise UsageError(f"{text} cannot be read as an override: {cause}") from None


def read_override(text: str) -> Override:
    """Parse what a user typed."""
    key, equals, value = text.partition("=")
    key = re.sub(r"^\+*sweep\.space\.", "", key)  # a range is written under its own key
    name = key.lstrip("+~")
    if re.match(r"hydra[./]", name):
        advice = _HYDRA_EQUIVALENTS.get(re.split("[./]", name)[1], "results go to outputs/")
        raise UsageError(f"{text}: sweeplab runs the trials itself; {advice}.")
    if not equals:
        return parse(text)
    if name.startswith("sweep.limits."):
        key, value = "sweep.limits", f"{{{name.removeprefix('sweep.limits.')}:{value}}}"
    if key.startswith(_OPEN):
        key = f"++{key}"
    if name in _LITERAL and not re.fullmatch(r"null|'.*'|\".*\"|choice\(.*\)", value):
        files = [user_path(part) for part in value.split(",")]
        if name in _PATHS and len(files) > 1 and all(file.exists() for file in files):
            value = ",".join(map(_quoted, value.split(",")))
        else:
            value = _quoted_items(value) if name == "data.input" else _quoted(value)
    elif not value.isascii() and not re.search("['\"]", value):
        value = _quoted_items(value)
    return parse(f"{key}={value}")


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _quoted_items(value: str) -> str:
    """Quote a value, or each item of a flat list or mapping."""
    if value[:1] + value[-1:] == "{}":
        return re.sub(r":\s*([^,}]+)", lambda item: ":" + _quoted(item[1].strip()), value)
    if value[:1] + value[-1:] == "[]":
        return spelled([_quoted(item.strip(" '\"")) for item in value[1:-1].split(",")])
    return _quoted(value)


def plain(value: Any) -> Any:
    """A parsed value without the parser's wrappers."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def spelled(value: Any) -> str:
    """A value as it is written in an override."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spelled, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{spelled(item)}" for key, item in value.items()) + "}"
    return str(value)


def as_override(key: str, value: Any) -> str:
    """For values given in Python. A string is override syntax; anything else is a plain value."""

    def exact(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return [exact(inner) for inner in item]
        if isinstance(item, dict):
            return {name: exact(inner) for name, inner in item.items()}
        return _quoted(item) if isinstance(item, str) else item

    return f"{key}={value if isinstance(value, str) else spelled(exact(value))}"
