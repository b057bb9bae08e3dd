"""A background thread that copies a study into MLflow, so that training never waits for it."""

import threading
import time
from pathlib import Path
from types import TracebackType
from typing import Any

from sweeplab.errors import Interrupted
from sweeplab.storage import read_json, write_json
from sweeplab.studies.journal import Training
from sweeplab.studies.study import Study
from sweeplab.terminal import say, without_credentials
from sweeplab.tracking.store import Store, refusal

LINKS_FILE = "mlflow.json"
_PAUSE_SECONDS = 2.0
_OUTAGE_SECONDS = 60.0  # how long a finished command waits for a server that is down
_INTERRUPT_SECONDS = 3.0


class Mirror:
    def __init__(self, store: Store, study: Study, running: bool = True) -> None:
        from sweeplab.tracking.runs import Runs

        self.store, self.study, self._runs = store, study, Runs(store, study)
        try:
            self.run_id = self._runs.open_root(running)
        except Exception as error:  # as in `connect`
            raise refusal(store.uri, error) from None
        self._changed = {training.id for training in study.trainings()}
        self._final_state = ""
        self._wake, self._done, self._abandoned = (threading.Event() for _ in range(3))
        self._failing_since, self._error = 0.0, ""
        self._save_links(False)
        study.listeners.append(self._note)
        threading.Thread(target=self._copy, daemon=True).start()

    def __enter__(self) -> "Mirror":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        stopped = isinstance(error, Interrupted | KeyboardInterrupt)
        try:
            self.study.interrupt_running()
        finally:
            self._final_state = "interrupted" if stopped else "failed" if error else "complete"
            self._finish(_INTERRUPT_SECONDS if stopped or isinstance(error, OSError) else None)

    def _finish(self, patience: float | None) -> None:
        self._wake.set()
        began = time.monotonic()
        try:
            while not self._done.wait(0.05):
                now = time.monotonic()
                down = (
                    self._failing_since and now - max(began, self._failing_since) > _OUTAGE_SECONDS
                )
                if down or (patience and now - began > patience):
                    say(
                        f"MLflow is behind{self._error}. Nothing is lost: the same command "
                        "catches it up."
                    )
                    return
        finally:
            self._abandoned.set()

    def _note(self, event: str, training: Training) -> None:
        self._changed.add(training.id)

    def _copy(self) -> None:
        while not self._abandoned.is_set():
            last = self._final_state
            try:
                self._copy_changes()
                if last:
                    self._runs.close_root(last)
                    self._save_links(last == "complete")
                    self._done.set()
                    return
                self._failing_since = 0.0
            except Exception as error:  # whatever it was, the journal still has everything
                self._runs.forget()
                self._error = f" ({type(error).__name__}: {str(error)[:300]})"
                if not self._failing_since:
                    self._failing_since = time.monotonic()
                    say(f"MLflow did not take an update{self._error}. It will be sent again.")
            self._wake.wait(_PAUSE_SECONDS)
            self._wake.clear()

    def _copy_changes(self) -> None:
        known = len(self._runs.ids())
        for id in sorted(self._changed.copy()):
            self._changed.discard(id)
            try:
                self._runs.update(self.study.journal.trainings[id])
            except Exception:
                self._changed.add(id)
                raise
        if len(self._runs.ids()) > known:
            self._save_links(False)

    def _save_links(self, level: bool) -> None:
        links = {
            "uri": without_credentials(self.store.uri),
            "experiment_id": self.store.experiment_id,
        }
        write_json(
            self.study.folder / LINKS_FILE, links | {"runs": self._runs.ids(), "level": level}
        )


def links_of(folder: Path) -> dict[str, Any]:
    """Where a study's runs are, and whether MLflow has all of it."""
    return read_json(folder / LINKS_FILE) if (folder / LINKS_FILE).exists() else {}
