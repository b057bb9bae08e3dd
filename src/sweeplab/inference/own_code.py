"""The source files behind a user's own `_target_`s, which travel with a study and its model."""

import ast
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweeplab.storage import write_whole

Sources = dict[str, bytes]  # by path below the working directory


def own_sources(config: Any) -> Sources:
    """The working directory's modules that the config names, and those that they import."""
    found: Sources = {}
    waiting = list(_targets(config))
    while waiting:
        parts = waiting.pop().split(".")
        for depth in range(1, len(parts) + 1):
            stem = "/".join(parts[:depth])
            for name in (f"{stem}.py", f"{stem}/__init__.py"):
                if name not in found and parts[0] and Path(name).is_file():
                    found[name] = Path(name).read_bytes()
                    waiting += _imports(found[name], name.split("/")[:-1])
    return dict(sorted(found.items()))


def _targets(config: Any) -> Iterator[str]:
    if isinstance(config, dict):
        if isinstance(config.get("_target_"), str):
            yield config["_target_"]
        config = list(config.values())
    if isinstance(config, list):
        for inner in config:
            yield from _targets(inner)


def _imports(source: bytes, package: list[str]) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # reported when the module is imported
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            module = [*base, *filter(None, [node.module])]
            yield from (".".join([*module, alias.name]) for alias in node.names)


def write_sources(sources: Sources, folder: Path) -> None:
    for name, content in sources.items():
        write_whole(folder / name, content)


def make_importable(folder: Path) -> None:
    # Last, so that a user's `datasets/` or `random.py` hides no library.
    if str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))
        importlib.invalidate_caches()
