"""outputs/<name>/: study.json, journal.jsonl, weights/ while it runs, and then its results."""

import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sweeplab.config.metrics import Goal
from sweeplab.config.schema import flattened
from sweeplab.errors import UsageError, listing, suggestion
from sweeplab.storage import read_json, write_json, write_whole
from sweeplab.studies.journal import Journal, Training

FORMAT = 1
OUTPUTS = Path("outputs")
HEADER, RESULT = "study.json", "result.json"


class Study:
    """A sweep, a grid, or a single run. `header["kind"]` says which."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder.resolve(), folder.name
        try:
            self.header: dict[str, Any] = read_json(folder / HEADER)
            if self.header["format"] > FORMAT:
                raise UsageError(f"{folder} was written by a newer sweeplab. Upgrade to open it.")
            self.journal = Journal(self.folder / "journal.jsonl")
            self.result: dict[str, Any] | None = (
                read_json(folder / RESULT) if (folder / RESULT).exists() else None
            )
        except UsageError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"The study in {folder} is damaged: {error}") from None
        self.goal = Goal(**self.header["goal"])
        self.listeners: list[Callable[[str, Training], None]] = []
        self._next_id = max(self.journal.trainings, default=-1) + 1

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def trainings(self, stage: str | None = None) -> list[Training]:
        found = sorted(self.journal.trainings.copy().items())
        return [training for _, training in found if stage in (None, training.stage)]

    def new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def record(self, event: str, id: int, **fields: Any) -> None:
        self.journal.append(event, id=id, **fields)
        for listener in self.listeners:
            listener(event, self.journal.trainings[id])

    def interrupt_running(self) -> None:
        for training in self.trainings():
            if training.state == "running":
                last = max(
                    (epoch["time"] for epoch in training.epochs.values()), default=training.started
                )
                self.record("end", training.id, state="interrupted", ended=last)

    def is_running(self) -> bool:
        try:
            with FileLock(self.folder / ".lock", timeout=0):
                return False
        except Timeout:
            return True

    def keep_weights(self, id: int, weights: bytes) -> None:
        write_whole(self.weights_file(id), weights)

    def weights_file(self, id: int) -> Path:
        return self.folder / "weights" / f"{id}.safetensors"

    def finish(self, result: dict[str, Any]) -> None:
        write_json(self.folder / RESULT, result)
        self.result = result
        self.drop_weights()

    def drop_weights(self) -> None:
        shutil.rmtree(self.folder / "weights", ignore_errors=True)


def check_identity(folder: Path, identity: dict[str, Any]) -> None:
    if not (folder / HEADER).exists():
        return
    before, now = flattened(Study(folder).header["identity"]), flattened(identity)
    if changed := [key for key in {**before, **now} if before.get(key) != now.get(key)]:
        changes = "\n".join(f"{key}: {before.get(key)} → {now.get(key)}" for key in changed[:10])
        raise UsageError(
            f"The study {folder.name} was made with other settings, so its scores do not apply:\n"
            f"{changes}\nChoose another sweep.name, or leave it out."
        )


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """The system lets the lock go however its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        raise UsageError(
            f"Another process is running {folder.name}. Watch it with `sweeplab status "
            f"{folder.name}`."
        ) from None
    try:
        yield
    finally:
        lock.release()
        if not (folder / HEADER).exists():  # refused before it began
            with suppress(OSError):
                (folder / ".lock").unlink(missing_ok=True)
                folder.rmdir()


def open_study(folder: Path, header: dict[str, Any]) -> Study:
    """Create or resume. Call it under `exclusive`."""
    check_identity(folder, header["identity"])
    if not (folder / HEADER).exists():
        write_json(
            folder / HEADER,
            {"format": FORMAT, "uid": uuid.uuid4().hex, "created": time.time()} | header,
        )
    study = Study(folder)
    study.interrupt_running()
    return study


def study_folders() -> list[Path]:
    """Latest first, by when each last trained."""

    def touched(folder: Path) -> float:
        return max(
            file.stat().st_mtime for file in (folder / HEADER, *folder.glob("journal.jsonl"))
        )

    return sorted((file.parent for file in OUTPUTS.glob(f"*/{HEADER}")), key=touched, reverse=True)


def find_study(name: str | None) -> Study:
    """By name or folder; with no name, the latest sweep."""
    if name is None:
        sweeps = (f for f in study_folders() if read_json(f / HEADER)["kind"] == "sweep")
        if latest := next(sweeps, None):
            return Study(latest)
        raise UsageError(
            f"There is no sweep in {OUTPUTS.resolve()}. Start one with `sweeplab sweep`."
        )
    for folder in (OUTPUTS / name, Path(name)):
        if (folder / HEADER).exists():
            return Study(folder)
    names = [folder.name for folder in study_folders()]
    raise UsageError(
        f"There is no study {name}.{suggestion(name, names)} Studies: {listing(names) or 'none'}."
    )
