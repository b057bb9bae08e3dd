"""Hands jobs to workers as they come free, and carries their events back."""

import queue
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from sweeplab.errors import UsageError, WorkFailed
from sweeplab.training.jobs import Epoch, Event, Job, Outcome, Seat
from sweeplab.workers.group import Died, Group
from sweeplab.workers.placement import Place
from sweeplab.workers.process import READY

_MAX_LOSSES, _MAX_FAILED_STARTS = 3, 3


@dataclass(eq=False)
class Task:
    job: Job
    on_done: Callable[[Outcome], None]
    on_event: Callable[[Event], bool] = field(default=lambda event: False)


NextTask = Callable[[], Task | None]


class Worker(Protocol):
    place: Place

    def send(self, message: Any) -> None: ...
    def close(self) -> None: ...


class Workers:
    """Runs tasks one after another in this process. `Pool` runs them elsewhere, several at once."""

    size = 1

    def __init__(self, seat: Seat) -> None:
        self.seat, self.threads = seat, seat.threads

    def run(self, next_task: NextTask) -> None:
        """Until `next_task` has none and nothing is running. It is asked again after each end."""
        from sweeplab.inference.own_code import make_importable
        from sweeplab.training.execute import execute

        make_importable(Path())
        while task := next_task():
            task.on_done(execute(task.job, self.seat, task.on_event))

    def call(self, job: Job) -> Any:
        outcomes: list[Outcome] = []
        tasks = [Task(job, outcomes.append)]
        self.run(lambda: tasks.pop() if tasks else None)
        if outcomes[0].state != "complete":
            raise (WorkFailed if outcomes[0].state == "failed" else UsageError)(outcomes[0].reason)
        return outcomes[0].value

    def close(self) -> None:
        pass


class Pool(Workers):
    def __init__(self) -> None:
        self.inbox: queue.SimpleQueue[tuple[Worker | None, Any]] = queue.SimpleQueue()
        self.workers: list[Worker] = []
        self.threads = 1
        self._idle: list[Worker] = []
        self._busy: dict[Worker, Task] = {}
        self._again: deque[Task] = deque()
        self._alone: set[Task] = set()  # out of GPU memory while sharing a card
        self._losses: Counter[Task] = Counter()
        self._failed_starts = 0

    @property
    def size(self) -> int:  # type: ignore[override]
        return max(1, len(self.workers))

    def deliver(self, worker: Worker | None, message: Any) -> None:
        self.inbox.put((worker, message))

    def restart(self, worker: Worker) -> None:
        """Start another in the place of one that was closed."""
        raise NotImplementedError

    def neighbours(self, worker: Worker) -> list[Worker]:
        """The others on its GPUs."""
        return [
            w
            for w in self.workers
            if w is not worker and set(w.place.gpus) & set(worker.place.gpus)
        ]

    def run(self, next_task: NextTask) -> None:
        while self._dispatch(next_task):
            try:
                worker, message = self.inbox.get(timeout=0.5)  # Windows cannot interrupt a wait
            except queue.Empty:
                continue
            if isinstance(message, Exception):
                raise message
            if worker and worker in self.workers:
                self._handle(worker, message)

    def close(self) -> None:
        while self.workers:
            self.workers.pop().close()

    def _dispatch(self, next_task: NextTask) -> bool:
        """False when all is done."""
        for worker in list(self._idle):
            others = [self._busy[w] for w in self.neighbours(worker) if w in self._busy]
            if self._alone.intersection(others) or (
                others and self._again and self._again[0] in self._alone
            ):
                continue
            if not (task := self._again.popleft() if self._again else next_task()):
                return bool(self._busy)
            self._idle.remove(worker)
            self._busy[worker] = task
            worker.send(task.job)
        return True

    def _handle(self, worker: Worker, message: Any) -> None:
        if message == READY:
            self._idle.append(worker)
            self._failed_starts, self.threads = 0, worker.place.threads
        elif isinstance(message, Died):
            self._died(worker, message)
        elif worker not in self._busy:  # another rank failed after the first had finished
            self._replace(worker)
        elif isinstance(message, Outcome):
            self._ended(worker, message)
        else:
            stop = self._busy[worker].on_event(message)
            if isinstance(message, Epoch):
                worker.send(bool(stop))

    def _ended(self, worker: Worker, outcome: Outcome) -> None:
        task, shared = self._busy.pop(worker), self.neighbours(worker)
        # After a failure the other ranks may be waiting for ever, or CUDA may be in a bad state.
        if outcome.state == "failed" and (worker.place.ranks > 1 or worker.place.gpus):
            self._replace(worker)
        else:
            self._idle.append(worker)
        if outcome.out_of_memory and shared and task not in self._alone:
            self._alone.add(task)
            self._again.append(task)
        else:
            task.on_done(outcome)

    def _died(self, worker: Worker, death: Died) -> None:
        task = self._busy.pop(worker, None)
        if not (task or death.lost or worker in self._idle):
            self._failed_starts += 1
            if self._failed_starts >= _MAX_FAILED_STARTS * self.size:
                raise WorkFailed(f"Workers cannot start. {death.reason}")
        self._replace(worker, restart=not death.lost)
        if task and death.lost and self._losses[task] < _MAX_LOSSES:
            self._losses[task] += 1
            self._again.append(task)
        elif task:
            task.on_done(Outcome("failed", reason=death.reason))

    def _replace(self, worker: Worker, restart: bool = True) -> None:
        self.workers.remove(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        worker.close()
        if restart:
            self.restart(worker)


class LocalPool(Pool):
    def __init__(self, places: list[Place]) -> None:
        super().__init__()
        self.workers += [Group(place, Path(), self.deliver) for place in places]

    def restart(self, worker: Worker) -> None:
        self.workers.append(Group(worker.place, Path(), self.deliver))
