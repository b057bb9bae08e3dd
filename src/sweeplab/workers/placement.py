"""Which trials run where. `place` is a pure function of the request and the machine."""

import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from sweeplab.config.schema import Config
from sweeplab.errors import UsageError
from sweeplab.spec import DataSpec

GB = 2**30
PROCESS_BYTES = 0.7 * GB  # torch, Lightning and a small network
GPU_PROCESS_BYTES, GPU_TRIAL_BYTES = 2 * GB, 2 * GB  # in host memory; on the card
MAX_TRIALS_A_GPU = 4


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: float  # available bytes
    gpus: tuple[float, ...] = ()  # bytes of each visible GPU


@dataclass(frozen=True)
class Request:
    accelerator: str = "auto"
    devices: Any = "auto"  # auto, a count for one trial, or a list of GPUs for one trial
    workers: int | str = "auto"
    threads: int | str = "auto"
    jobs: int | None = None  # no more workers than this are of use
    trial_bytes: float = 0


@dataclass(frozen=True)
class Place:
    """One worker: a group of processes that train one trial together."""

    accelerator: str
    ranks: int
    threads: int  # of each rank
    gpus: tuple[int, ...] = ()  # among the visible ones


def request_for(config: Config, data: DataSpec, jobs: int | None) -> Request:
    table = 4 * data.trained_tokens * data.width
    batch = 4 * config.data.batch_size * math.prod(data.shape) * (1 if data.kind == "text" else 200)
    return Request(
        str(config.trainer.get("accelerator", "auto")),
        config.trainer.get("devices", "auto"),
        config.sweep.workers,
        config.threads,
        jobs,
        6 * table
        + batch,  # the table, two Adam moments, the best epoch's copy, and two on their way out
    )


def place(request: Request, machine: Machine) -> list[Place]:
    accelerator = _accelerator(request, machine)
    groups = _gpu_groups(request, machine) if accelerator == "cuda" else [()]
    ranks = len(groups[0]) or _count(request.devices, machine.cores)
    threads = 1 if request.threads == "auto" else int(request.threads)
    if request.workers == "auto":
        process = request.trial_bytes + (GPU_PROCESS_BYTES if groups[0] else PROCESS_BYTES)
        count = min(
            machine.cores // (ranks * threads), int(0.8 * machine.memory // (ranks * process))
        )
        if groups[0]:
            card = min(machine.gpus[gpu] for group in groups for gpu in group)
            sharing = min(MAX_TRIALS_A_GPU, int(card // (GPU_TRIAL_BYTES + request.trial_bytes)))
            # NCCL groups that share a card can block each other.
            count = len(groups) * max(1, min(count // len(groups), sharing if ranks == 1 else 1))
        count = 1 if accelerator == "mps" else count
    else:
        count = int(request.workers)
    count = max(1, min(count, request.jobs or count))
    if request.threads == "auto":
        threads = max(1, min(8, machine.cores // (count * ranks)))  # small networks gain no more
    return [Place(accelerator, ranks, threads, groups[n % len(groups)]) for n in range(count)]


def _accelerator(request: Request, machine: Machine) -> str:
    if request.accelerator == "auto":  # Apple's MPS is passed over
        return "cuda" if machine.gpus else "cpu"
    if request.accelerator in ("gpu", "cuda"):
        if not machine.gpus:
            raise UsageError(
                f"trainer.accelerator={request.accelerator}, and no CUDA GPU is visible."
            )
        return "cuda"
    if request.accelerator not in ("cpu", "mps"):
        raise UsageError(f"trainer.accelerator={request.accelerator} should be auto, cpu or gpu.")
    return request.accelerator


def _count(devices: Any, everything: int) -> int:
    if devices in ("auto", -1):
        return 1 if devices == "auto" else everything
    if type(devices) is not int or not 1 <= devices <= 256:
        raise UsageError(
            f"trainer.devices={devices} should be auto or a count from 1 to 256; "
            "a list names GPUs, and needs some."
        )
    return devices


def _gpu_groups(request: Request, machine: Machine) -> list[tuple[int, ...]]:
    visible, devices = range(len(machine.gpus)), request.devices
    if isinstance(devices, list):
        if not devices or len(set(devices)) < len(devices) or not set(devices) <= set(visible):
            raise UsageError(
                f"trainer.devices={devices} should name distinct GPUs from 0 to {visible[-1]}."
            )
        return [tuple(devices)]
    size = _count(devices, len(visible))
    if size > len(visible):
        raise UsageError(f"trainer.devices={size}, and only {len(visible)} GPUs are visible.")
    return [
        tuple(visible[start : start + size]) for start in range(0, len(visible) - size + 1, size)
    ]


def describe(places: list[Place]) -> str:
    first, gpus = places[0], {gpu for entry in places for gpu in entry.gpus}
    ranks = f" of {first.ranks} ranks" if first.ranks > 1 else ""
    device = f"{len(gpus)} GPU{'s' * (len(gpus) > 1)}" if gpus else first.accelerator.upper()
    threads = f"{first.threads} thread{'s' * (first.threads > 1)}"
    return f"{len(places)} worker{'s' * (len(places) > 1)}{ranks} on {device}, {threads} each"


def this_machine(accelerator: str) -> Machine:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    memory = float(psutil.virtual_memory().available)
    # A container's limits show in neither of those.
    if (quota := _cgroup("cpu.max"))[0].isdigit():
        cores = min(cores, max(1, round(int(quota[0]) / int(quota[1]))))
    if (limit := _cgroup("memory.max")[0]).isdigit():
        memory = min(memory, float(limit))
    driver = shutil.which("nvidia-smi") or shutil.which("rocm-smi")
    if accelerator == "cpu" or not (driver or accelerator in ("gpu", "cuda")):
        return Machine(cores, memory)  # without importing torch, which takes seconds
    from torch import cuda

    cards = range(cuda.device_count() if cuda.is_available() else 0)
    return Machine(cores, memory, tuple(cuda.get_device_properties(n).total_memory for n in cards))


def _cgroup(name: str) -> list[str]:
    file = Path("/sys/fs/cgroup", name)
    return file.read_text().split() if file.exists() else ["max"]
