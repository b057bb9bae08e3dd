"""Workers on an existing Dask cluster. They may join and leave at any time."""

import logging
import pickle
import threading
import uuid
from contextlib import suppress
from typing import Any

from sweeplab.data.prepared import Prepared
from sweeplab.errors import UsageError, WorkFailed
from sweeplab.inference.own_code import Sources
from sweeplab.storage import files_in
from sweeplab.terminal import say
from sweeplab.training.jobs import data_of
from sweeplab.workers import relay
from sweeplab.workers.group import Died
from sweeplab.workers.placement import Place, Request
from sweeplab.workers.pool import Pool, Worker

_CONNECT_SECONDS, _WATCH_SECONDS = 8, 1.0
_CHUNK_BYTES = 32 << 20


class Remote:
    """A worker behind a relay on one Dask worker."""

    def __init__(self, pool: "ClusterPool", address: str, place: Place) -> None:
        from distributed import Queue

        self.pool, self.address, self.place = pool, address, place
        self.name = f"sweeplab-{uuid.uuid4().hex}"
        self.queue = Queue(self.name, pool.client)
        self.future = pool.client.submit(
            relay.relay,
            place,
            pool.sources,
            self.name,
            pool.outbox.name,
            key=self.name,
            workers=[address],
        )

    def send(self, message: Any) -> None:
        try:
            for data in [] if isinstance(message, bool) else data_of(message):
                self.pool.ship(data, self.address)
            self.queue.put(pickle.dumps(message))
        except (OSError, KeyError) as error:
            self.pool.deliver(
                self, Died(f"The Dask worker {self.address} was lost: {error}", lost=True)
            )

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self.queue.put(relay.CLOSE)
            self.future.release()


class ClusterPool(Pool):
    def __init__(self, address: str, request: Request, sources: Sources) -> None:
        super().__init__()
        try:
            from distributed import Client, Queue
        except ImportError:
            raise UsageError(
                "sweep.cluster needs Dask: install sweeplab with its [cluster] extra."
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(
                f"No Dask scheduler answers at sweep.cluster={address}: {error}"
            ) from None
        self.request, self.sources = request, sources
        self.outbox = Queue(f"sweeplab-{uuid.uuid4().hex}", self.client)
        self._known: set[str] = set()
        self._shipped: set[tuple[str, str]] = set()
        self._closing = threading.Event()
        self._joining = threading.RLock()  # a relay may speak before its Remote is listed
        try:
            self._look()
        except BaseException:
            self.close()
            raise
        say(
            f"workers: {len(self.workers)} on {address}"
            if self.workers
            else f"Waiting for workers at {address}"
        )
        for loop in (self._look_again, self._beat, self._listen):
            threading.Thread(target=self._repeat, args=(loop,), daemon=True).start()

    def neighbours(self, worker: Worker) -> list[Worker]:
        return [w for w in super().neighbours(worker) if w.address == worker.address]  # type: ignore[attr-defined]

    def restart(self, worker: Worker) -> None:
        assert isinstance(worker, Remote)
        self._join(worker.address, worker.place)

    def ship(self, data: Prepared, address: str) -> None:
        """Once a worker: its cache keeps the data for later sweeps too."""
        if (address, data.key) not in self._shipped and not self._on(
            address, relay.has_data, data.key
        ):
            for path in files_in(data.folder):
                name = path.relative_to(data.folder).as_posix()
                with path.open("rb") as file:
                    for offset in range(0, path.stat().st_size + 1, _CHUNK_BYTES):
                        self._on(
                            address, relay.receive, data.key, name, offset, file.read(_CHUNK_BYTES)
                        )
            self._on(address, relay.accept, data.key)
        self._shipped.add((address, data.key))

    def close(self) -> None:
        self._closing.set()
        if self.client.status == "running":
            super().close()
        with suppress(Exception):
            self.outbox.close()
            self.client.close(timeout=2)

    def _on(self, address: str, function: Any, *arguments: Any) -> Any:
        return self.client.run(function, *arguments, workers=[address])[address]

    def _join(self, address: str, place: Place) -> None:
        with self._joining:
            self.workers.append(Remote(self, address, place))

    def _remotes(self) -> list[Remote]:
        with self._joining:
            return [worker for worker in self.workers if isinstance(worker, Remote)]

    def _repeat(self, step: Any) -> None:
        try:
            while not self._closing.is_set():
                step()
        except Exception as error:
            if not self._closing.is_set():
                known = isinstance(error, UsageError)
                self.deliver(
                    None, error if known else WorkFailed(f"The Dask scheduler was lost: {error!r}")
                )

    def _listen(self) -> None:
        with suppress(TimeoutError):
            name, message = self.outbox.get(timeout=_WATCH_SECONDS)
            for worker in self._remotes():
                if worker.name == name:
                    self.deliver(worker, pickle.loads(message))

    def _beat(self) -> None:
        for worker in self._remotes():
            if worker.future.status == "pending" and not worker.queue.qsize():
                worker.queue.put(relay.ALIVE)
        self._closing.wait(relay.SILENCE_SECONDS / 5)

    def _look_again(self) -> None:
        if not self._closing.wait(_WATCH_SECONDS):
            self._look()

    def _look(self) -> None:
        present = self.client.nthreads()
        self._known &= present.keys()
        for worker in self._remotes():
            if worker.address not in present or worker.future.done():
                gone = worker.address not in present
                self.deliver(worker, Died(f"The Dask worker {worker.address} was lost.", lost=gone))
        for address in present.keys() - self._known:
            with suppress(OSError, KeyError):  # it left again
                self._check_versions(address)
                for place in self._on(address, relay.places_here, self.request, present[address]):
                    self._join(address, place)
                self._known.add(address)

    def _check_versions(self, address: str) -> None:
        try:
            theirs = self._on(address, relay.versions)
        except (ImportError, AttributeError) as error:
            theirs = f"no usable sweeplab ({error})"
        if theirs != (ours := relay.versions()):
            raise UsageError(
                f"Version mismatch: the Dask worker {address} has {theirs}, and this machine has "
                f"{ours}. Install the same versions on both."
            )
