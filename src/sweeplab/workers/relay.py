"""What runs on a Dask worker: its own local workers, with Dask queues in place of the pipes."""

import dataclasses
import os
import pickle
import queue
import shutil
import threading
from importlib import metadata
from pathlib import Path
from typing import Any

import sweeplab
from sweeplab.data.prepared import Prepared
from sweeplab.inference.own_code import Sources, write_sources
from sweeplab.storage import cached_folder, digest
from sweeplab.training.jobs import RECIPE
from sweeplab.workers.group import Group
from sweeplab.workers.placement import Place, Request, place, this_machine

SILENCE_SECONDS = 15  # with no word from the coordinator for this long, it is taken for dead
ALIVE, CLOSE = "alive", "close"


def versions() -> dict[str, str]:
    """What must match for a score to mean the same on both sides."""
    torch = ".".join(metadata.version("torch").split(".")[:2])
    return {"sweeplab": f"{sweeplab.__version__} (recipe {RECIPE})", "torch": torch}


def places_here(request: Request, threads: int) -> list[Place]:
    """Each relay holds one of the Dask worker's threads, and these stand for its cores."""
    machine = dataclasses.replace(this_machine(request.accelerator), cores=threads)
    return place(dataclasses.replace(request, workers="auto"), machine)[:threads]


def has_data(key: str) -> bool:
    return Prepared(key).folder.exists()


def _draft(key: str) -> Path:
    return Prepared(f".{key}.{os.getpid()}.incoming").folder


def receive(key: str, name: str, offset: int, content: bytes) -> None:
    path = _draft(key) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(content)


def accept(key: str) -> None:
    try:
        _draft(key).rename(Prepared(key).folder)
    except OSError:
        if not has_data(key):  # else another worker that shares this cache was quicker
            raise
        shutil.rmtree(_draft(key))


def relay(where: Place, sources: Sources, name: str, outbox_name: str) -> None:
    from distributed import Queue, get_client

    client = get_client()
    inbox, outbox = Queue(name, client), Queue(outbox_name, client)
    code = cached_folder("code", digest(sources), lambda folder: write_sources(sources, folder))
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def forward() -> None:
        while (message := messages.get()) is not None:
            outbox.put([name, pickle.dumps(message)])

    threading.Thread(target=forward, daemon=True).start()
    # Not in this thread: torch's random state is global, and a crash must cost only one trial.
    group = Group(where, code, lambda _, message: messages.put(message))
    try:
        while (message := inbox.get(SILENCE_SECONDS)) != CLOSE:
            if message != ALIVE:
                group.send(pickle.loads(message))
    except TimeoutError:
        pass
    finally:
        messages.put(None)
        group.close()
        inbox.close()
