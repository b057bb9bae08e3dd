"""The ways in which a command ends early."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UsageError(ValueError):
    """A mistake in the command, the config or the data. Exit status 2."""


class DoesNotFit(UsageError):
    """A network that cannot take its input, or that is over a limit. A sweep skips it."""


class WorkFailed(RuntimeError):
    """The request was sound and the work failed. Exit status 1."""


class Interrupted(BaseException):
    """Ctrl-C or SIGTERM. Not a KeyboardInterrupt, which Lightning turns into `exit(1)`."""

    def __init__(self, signal: int) -> None:
        self.status = 128 + signal


class Problems:
    """Collects mistakes, so that one message can name them all."""

    def __init__(self) -> None:
        self.found: list[str] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.found.append(str(error))

    def raise_any(self) -> None:
        if self.found:
            raise UsageError("\n".join(dict.fromkeys(self.found)))


def listing(names: Iterable[object], most: int = 20) -> str:
    shown = [str(name)[:60] for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def suggestion(word: str, options: Iterable[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word, list(options), 1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""
