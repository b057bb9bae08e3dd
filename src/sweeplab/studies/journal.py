"""An append-only file of JSON lines, and the trainings that it describes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ENDED = ("complete", "pruned", "failed")


@dataclass
class Training:
    """One run of one config. If it is cut off, it later starts again under the same id."""

    id: int
    stage: str  # search, confirm or train
    name: str
    params: dict[str, Any]  # its point in the space
    config: dict[str, Any]
    choices: dict[str, str]  # the option of each config group
    started: float  # seconds since 1970, as are the other times
    layers: list[dict[str, Any]] = field(default_factory=list)
    state: str = "running"  # then one of ENDED, or interrupted
    epochs: dict[int, dict[str, Any]] = field(default_factory=dict)  # {time, metrics} by number
    metrics: dict[str, float] = field(default_factory=dict)  # of the best epoch
    reason: str = ""
    ended: float = 0.0
    steps: int = 0  # one past the highest epoch number of any attempt

    @property
    def seconds(self) -> float:
        return max(0.0, self.ended - self.started)

    def curve(self, key: str) -> list[float]:
        epochs = sorted(self.epochs.items())
        return [epoch["metrics"][key] for _, epoch in epochs if key in epoch["metrics"]]


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.trainings: dict[int, Training] = {}
        self.skipped: list[dict[str, Any]] = []  # {params, reason}
        self.test_scorings = 0
        self._length = 0  # bytes of whole lines
        for record in self._read():
            self._apply(record)

    def _read(self) -> Iterator[dict[str, Any]]:
        if self.path.exists():
            with self.path.open("rb") as file:
                for line in file:
                    if line.endswith(b"\n"):  # a kill or a full disk can tear the last one
                        self._length += len(line)
                        yield json.loads(line)

    def append(self, event: str, **fields: Any) -> None:
        line = json.dumps({"event": event} | fields, ensure_ascii=False).encode() + b"\n"
        with self.path.open("ab") as file:
            if file.tell() > self._length and not self._ends_whole():
                file.truncate(self._length)
            file.write(line)
        self._length = self.path.stat().st_size
        self._apply({"event": event} | fields)

    def _ends_whole(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(-1, 2)
            return file.read() == b"\n"

    def _apply(self, record: dict[str, Any]) -> None:
        event = record.pop("event")
        if event == "skip":
            self.skipped.append(record)
        elif event == "test":
            self.test_scorings += 1
        elif event == "start":
            training = Training(**record)
            if earlier := self.trainings.get(training.id):
                training.steps = earlier.steps
                # A plain run goes on from its checkpoint; a trial starts over.
                training.epochs = earlier.epochs if training.stage == "train" else {}
            self.trainings[training.id] = training
        elif event == "epoch":
            training, number = self.trainings[record.pop("id")], record.pop("number")
            training.epochs = training.epochs | {number: record}  # a new dict: a thread reads it
            training.steps = max(training.steps, number + 1)
        else:
            vars(self.trainings[record.pop("id")]).update(record)
