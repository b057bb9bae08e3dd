"""What the public functions share: their arguments, and the handling of signals."""

import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sweeplab.errors import Interrupted, UsageError
from sweeplab.storage import user_path

Argument = str | Path | Sequence[str] | Mapping[str, Any]


def read_arguments(
    arguments: Sequence[Argument], keywords: Mapping[str, Any]
) -> tuple[str | None, list[str]]:
    """The file or sweep name, if any, and the overrides."""
    from sweeplab.config.overrides import as_override
    from sweeplab.config.schema import flattened

    files, overrides = [], []
    for argument in (*arguments, keywords):
        if isinstance(argument, Mapping):
            for key, value in flattened(dict(argument)).items():
                overrides.append(as_override(key, str(value) if isinstance(value, Path) else value))
        elif isinstance(argument, Path):
            files.append(str(argument))
        else:
            for text in [argument] if isinstance(argument, str) else argument:
                is_override = ("=" in text or text.startswith("~")) and not (
                    text.endswith((".yaml", ".yml")) and user_path(text).is_file()
                )
                (overrides if is_override else files).append(text)
    if len(files) > 1:
        raise UsageError(
            f"{files[1]} is not an override. Write key=value, with no space around the =."
        )
    return files[0] if files else None, overrides


def as_folders(config_dir: str | Path | Sequence[str | Path] | None) -> list[Path]:
    folders = [config_dir] if isinstance(config_dir, str | Path) else config_dir or []
    return [user_path(folder) for folder in folders]


@contextmanager
def interruptible() -> Iterator[None]:
    """Inside, both signals raise `Interrupted`. Outside they are what Python's callers expect."""

    def stop(number: int, frame: object) -> None:
        raise Interrupted(number)

    main = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM) if main
    }
    try:
        yield
    except Interrupted as interruption:
        if interruption.status == 128 + signal.SIGINT:
            raise KeyboardInterrupt from None
        raise SystemExit(interruption.status) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
