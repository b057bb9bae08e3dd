"""Picks the kind of workers for a command."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from sweeplab.config.schema import Config
from sweeplab.errors import UsageError
from sweeplab.inference.own_code import Sources
from sweeplab.terminal import say
from sweeplab.training.jobs import Seat
from sweeplab.workers.placement import Request, describe, place, this_machine
from sweeplab.workers.pool import LocalPool, Workers

_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage")


def launched_seat(config: Config) -> Seat | None:
    """This process's seat, if torchrun or SLURM started one process a rank."""
    env = os.environ
    nodes, devices = config.trainer.get("num_nodes", 1), config.trainer.get("devices", "auto")
    # A batch script has SLURM's variables too, although only `srun` starts the other ranks.
    meant = "SLURM_STEP_NUM_TASKS" in env or nodes != 1 or devices not in ("auto", 1)
    if "TORCHELASTIC_RUN_ID" in env:
        rank, ranks = int(env["RANK"]), int(env["WORLD_SIZE"])
    elif (
        meant and "SLURM_PROCID" in env and env.get("SLURM_JOB_NAME") not in ("bash", "interactive")
    ):
        rank, ranks = (
            int(env["SLURM_PROCID"]),
            int(env.get("SLURM_STEP_NUM_TASKS") or env.get("SLURM_NTASKS", "1")),
        )
    else:
        ranks = 1
    if ranks == 1:
        if nodes != 1:
            raise UsageError(
                f"trainer.num_nodes={nodes} needs `sweeplab train` under torchrun or SLURM."
            )
        return None
    if type(nodes) is not int or ranks % nodes or devices not in ("auto", -1, ranks // nodes):
        raise UsageError(
            f"The launcher started {ranks} ranks, and trainer.num_nodes={nodes} × "
            f"trainer.devices={devices} differs."
        )
    accelerator = str(config.trainer.get("accelerator", "auto"))
    here = place(
        Request(accelerator, ranks // nodes, 1, config.threads), this_machine(accelerator)
    )[0]
    return Seat(here.accelerator, here.threads, rank, ranks, launched=True)


@contextmanager
def start_workers(
    config: Config, request: Request, sources: Sources, here: bool = False
) -> Iterator[Workers]:
    """With `here`, a lone one-device worker is this process, which a debugger can follow."""
    if config.data.kind in ("image", "array") and _HUGE_PAGES.exists():
        # Large activations are mapped anew each step, and in 4 kB pages that takes half its time.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch reads it once, as it loads
    if config.sweep.cluster:
        from sweeplab.workers.cluster import ClusterPool

        workers: Workers = ClusterPool(config.sweep.cluster, replace(request, jobs=None), sources)
    else:
        places = place(request, this_machine(request.accelerator))
        say(f"workers: {describe(places)}")
        first = places[0]
        if here and len(places) == first.ranks == 1:
            workers = Workers(Seat(first.accelerator, first.threads, gpu=(*first.gpus, 0)[0]))
        else:
            workers = LocalPool(places)
    with closing(workers):
        yield workers
