"""Where config groups and sweep files are found. Light enough for `--help`."""

from collections.abc import Sequence
from pathlib import Path

from sweeplab.errors import UsageError, listing, suggestion
from sweeplab.storage import user_path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ and sweeps/ inside the package; a checkout has them at its top.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]


def config_groups(config_dirs: Sequence[Path] = ()) -> dict[str, list[str]]:
    groups: dict[str, set[str]] = {}
    for folder in (BUNDLED / "conf", *config_dirs):
        for file in folder.glob("*/*.yaml"):
            groups.setdefault(file.parent.name, set()).add(file.stem)
    return {name: sorted(options) for name, options in sorted(groups.items()) if name != "sweeps"}


def sweep_files(config_dirs: Sequence[Path] = ()) -> dict[str, Path]:
    """By name. A user's file wins over a bundled one."""
    folders = (BUNDLED, Path(), *reversed(config_dirs))
    return {file.stem: file for folder in folders for file in sorted(folder.glob("sweeps/*.yaml"))}


def find_overlay(name: str, config_dirs: Sequence[Path]) -> Path:
    if (path := user_path(name)).is_file():
        return path
    known = sweep_files(config_dirs)
    if name not in known:
        raise UsageError(
            f"{name} is neither a YAML file nor a sweep's name.{suggestion(name, known)}\n"
            f"Sweeps: {listing(known)}. An override is written key=value."
        )
    return known[name]
