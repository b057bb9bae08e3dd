"""Whole commands, timed from outside."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[1]
SWEEPLAB = [sys.executable, "-m", "sweeplab"]
BASELINE = [sys.executable, "-m", "benchmarks.baselines"]


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # the peak of all its processes together, with shared pages counted once
    result: Any
    folder: Path
    began: float

    @property
    def accuracy(self) -> float:
        return self.result.get("best", self.result)["metrics"]["val/accuracy"]

    def events(self, event: str) -> list[dict[str, Any]]:
        files = self.folder.glob("outputs/*/journal.jsonl")
        records = (json.loads(line) for file in files for line in file.read_bytes().splitlines())
        return [record for record in records if record["event"] == event]

    @property
    def search_seconds(self) -> float:
        starts = {e["id"]: e["started"] for e in self.events("start") if e["stage"] == "search"}
        return max(e["ended"] for e in self.events("end") if e["id"] in starts) - min(
            starts.values()
        )


@dataclass(frozen=True)
class Bench:
    """What every case gets."""

    data: Path | None
    scratch: Path

    def file(self, name: str) -> Path:
        if not self.data or not (self.data / name).exists():
            raise FileNotFoundError(f"needs {name} in the folder given as DATA")
        return self.data / name

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def sweeplab(self, *words: object, folder: Path | None = None, memory: bool = False) -> Run:
        return self.run([*SWEEPLAB, *words, "--json"], folder, memory)

    def run(
        self, command: Sequence[object], folder: Path | None = None, memory: bool = False
    ) -> Run:
        folder, peak = folder or self.folder(), [0.0]
        with (folder / "stderr").open("w+") as errors:
            began, clock = time.time(), time.perf_counter()
            env = os.environ | {"PYTHONPATH": str(ROOT)}
            process = psutil.Popen(
                list(map(str, command)), cwd=folder, env=env, stdout=subprocess.PIPE, stderr=errors
            )
            if memory:  # watching costs a little time, so only on request
                threading.Thread(target=_watch, args=(process, peak), daemon=True).start()
            out = process.communicate()[0].decode().strip()
            seconds = time.perf_counter() - clock
            if process.returncode:
                errors.seek(0)
                raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
        document = out if out[:1] in "{[" else out.splitlines()[-1]
        return Run(
            seconds, peak[0] / 1e6, json.loads(document) if document else None, folder, began
        )


def _watch(process: psutil.Popen, peak: list[float]) -> None:
    while process.returncode is None:
        with suppress(psutil.Error):
            family = [member.memory_full_info() for member in (process, *process.children(True))]
            peak[0] = max(peak[0], sum(getattr(info, "pss", info.rss) for info in family))
        time.sleep(0.5)


def epoch_seconds(command: Callable[[int], Run], short: int, long: int) -> tuple[float, Run]:
    """The difference between a long and a short run, and the long run."""
    first, second = command(short), command(long)
    return (second.seconds - first.seconds) / (long - short), second


def row(*cells: object) -> None:
    print("  " + " | ".join(map(str, cells)), flush=True)
