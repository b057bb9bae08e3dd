"""The entry point: runs a command, and turns how it ended into a message and an exit status."""

import errno
import gc
import importlib
import io
import os
import sys
import time

from sweeplab.cli.arguments import parse_arguments
from sweeplab.errors import UsageError, WorkFailed
from sweeplab.terminal import say

_MODULES = {"train": "running", "sweep": "running", "predict": "using", "evaluate": "using"}


def main(argv: list[str]) -> int:
    started = time.monotonic()
    args = parse_arguments(argv)
    args.started = started
    try:
        module = importlib.import_module(f"sweeplab.cli.{_MODULES.get(args.command, 'looking')}")
        getattr(module, args.command)(args)
        sys.stdout.flush()
    except UsageError as error:
        return _failed(str(error), 2)
    except WorkFailed as error:
        return _failed(str(error), 1)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _failed(
                f"The disk is full ({error}).\nFree some space; the same command then resumes.", 1
            )
        return _failed(str(error), 1)
    return 0


def _failed(message: str, status: int) -> int:
    say("error: " + message.strip().replace("\n", "\n       "))
    return status


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would use its code page for a pipe
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(200_000, 30, 30)  # the default collects over and over while libraries load
    try:
        sys.exit(main(sys.argv[1:]))
    finally:
        gc.freeze()  # so that leaving does not first walk every object of those libraries
