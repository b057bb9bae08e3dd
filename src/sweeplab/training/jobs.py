"""What a coordinator asks of a worker, and what comes back. Importing this loads no torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from sweeplab.config.metrics import Goal
from sweeplab.config.schema import Config
from sweeplab.data.prepared import Prepared

RECIPE = 2  # raise it whenever the same config and data would train to other scores


@dataclass(frozen=True)
class Fit:
    config: Config
    data: Prepared
    goal: Goal
    cross_validate: bool = False
    final: bool = True  # train on the main split
    test: bool = False
    keep_above: float | None = None  # send the weights back if their merit is above this
    seconds: float | None = None
    checkpoint: Path | None = None
    show_steps: bool = False


@dataclass(frozen=True)
class Check:
    configs: list[Config]
    inputs: list[Prepared] = field(default_factory=list)  # which the first network must fit


@dataclass(frozen=True)
class Baselines:
    config: Config
    data: Prepared
    goal: Goal


@dataclass(frozen=True)
class Contender:
    config: Config
    data: Prepared
    weights: bytes


@dataclass(frozen=True)
class Assess:
    winner: Contender
    default: Contender | None
    baselines: dict[str, Any]
    goal: Goal


Job = Fit | Check | Baselines | Assess


def data_of(job: Job) -> list[Prepared]:
    if isinstance(job, Assess):
        return [contender.data for contender in (job.winner, job.default) if contender]
    return job.inputs if isinstance(job, Check) else [job.data]


@dataclass(frozen=True)
class Began:
    """The network is built and fits its input."""

    layers: list[dict[str, Any]]


@dataclass(frozen=True)
class Steps:
    done: int
    total: int


@dataclass(frozen=True)
class Epoch:
    """The one event that waits for an answer: whether to stop. With folds, one fold."""

    number: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class Outcome:
    state: (
        str  # complete, pruned, out_of_time, failed, skipped (does not fit) or refused (a mistake)
    )
    metrics: dict[str, float] = field(default_factory=dict)
    reason: str = ""
    weights: bytes | None = None
    value: Any = None  # the answer to a job other than Fit
    out_of_memory: bool = False


Event = Began | Steps | Epoch


class Emit(Protocol):
    def __call__(self, event: Event, /) -> bool:
        """True, for an `Epoch`, when the training should stop."""


@dataclass(frozen=True)
class Seat:
    """One process's place among the devices of its trial."""

    accelerator: str = "cpu"
    threads: int = 1
    rank: int = 0
    ranks: int = 1
    gpu: int = 0  # for a training in the calling process; a worker sees only its own GPUs
    launched: bool = False  # by torchrun or SLURM
