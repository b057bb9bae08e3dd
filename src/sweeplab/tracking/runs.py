"""Brings MLflow level with a study. Any step can be repeated without harm."""

import getpass
import json
import time
from dataclasses import dataclass, field
from typing import Any

import yaml
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

from sweeplab.storage import digest
from sweeplab.studies.journal import Training
from sweeplab.studies.study import Study
from sweeplab.tracking import fields
from sweeplab.tracking.store import Store

ROOT = "root"


@dataclass
class _Run:
    id: str
    stamp: str = ""  # of the last final state that was written in full
    described: bool = False
    logged: set[str] = field(default_factory=set)  # parameters that an earlier command wrote
    epochs: set[tuple[int, float]] = field(default_factory=set)


class Runs:
    def __init__(self, store: Store, study: Study) -> None:
        self.store, self.client, self.study = store, store.client, study
        self.single = study.header["kind"] == "train"  # its one training is the root run
        self._runs: dict[str, _Run] = {}
        self._looked = False

    def ids(self) -> dict[str, str]:
        return {name: run.id for name, run in self._runs.copy().items()}

    def forget(self) -> None:
        """After an error: a request may have taken effect although its answer was lost."""
        self._looked = False

    def open_root(self, running: bool) -> str:
        header = self.study.header
        root = self._run(ROOT, self.study.name, header["created"], {})
        if running:
            self.client.update_run(root.id, "RUNNING")
            root.stamp = ""
            tags = {"sweeplab.stamp": "", "sweeplab.state": "running"}
            self._log(root, {} if self.single else header["parameters"], [], tags)
            data = header["data"]
            dataset = Dataset(
                data["source"],
                data["digest"],
                "code",
                json.dumps({"tags": {}}),
                None,
                json.dumps(data["rows"]),
            )
            self.client.log_inputs(root.id, [DatasetInput(dataset, [])])
        return root.id

    def update(self, training: Training) -> None:
        state, epochs, ended = (
            training.state,
            training.epochs,
            training.ended,
        )  # another thread changes these
        if self.single:
            run = self._run(ROOT, self.study.name, training.started, {})
        else:
            parent = self._run(ROOT, self.study.name, training.started, {}).id
            tags = {
                "mlflow.parentRunId": parent,
                "sweeplab.stage": training.stage,
                "sweeplab.state": state,
            }
            run = self._run(str(training.id), training.name, training.started, tags)
        stamp = "" if state == "running" else digest(state, ended)
        if stamp and stamp in run.stamp:
            return
        new = {(number, epoch["time"]) for number, epoch in epochs.items()} - run.epochs
        metrics = [
            m for number, at in sorted(new) for m in _metrics(epochs[number]["metrics"], at, number)
        ]
        # The compare view plots the first metric that was logged.
        metrics.sort(key=lambda metric: metric.key != self.study.goal.key)
        if stamp:
            # The run table shows a metric at its highest step, so the best epoch's scores go last.
            metrics += _metrics(training.metrics, ended, training.steps)
        params = {} if run.described else fields.parameters(training.config, training.choices)
        tags = {"sweeplab.state": state} | (
            {"sweeplab.reason": training.reason[:5000]} if training.reason else {}
        )
        self._log(run, params, metrics, tags)
        run.epochs |= new
        if not run.described:
            config = yaml.safe_dump(training.config, allow_unicode=True, sort_keys=False)
            self.client.log_text(run.id, config, "config.yaml")
            if training.layers:
                self.client.log_text(run.id, fields.layer_text(training), "layers.txt")
            run.described = True
        if stamp:
            self._end(run, state, stamp, ended)
        elif run.stamp:  # it has started again
            self.client.update_run(run.id, "RUNNING")
            run.stamp = ""

    def close_root(self, state: str) -> None:
        study, root = self.study, self._run(ROOT, self.study.name, time.time(), {})
        result = study.result if state == "complete" else None
        stamp = digest(state, result, self.store.config.register_as)
        if stamp in root.stamp:
            return
        tags = {"sweeplab.state": state} | self._tags()
        metrics = []
        if not self.single:
            tags["mlflow.note.content"] = fields.description(study)
        if result and "best" in result:
            metrics = _metrics(
                result["best"]["metrics"], result["time"], study.journal.test_scorings
            )
            tags |= {
                f"best.{name}": value
                for name, value in fields.parameters(result["best"]["params"], {}).items()
            }
        self._log(root, {}, metrics, tags)
        if result:
            self._publish(root.id, result)
        self._end(root, state, stamp + (root.stamp[-32:] if self.single else ""), time.time())

    def _publish(self, root: str, result: dict[str, Any]) -> None:
        from sweeplab.tracking.logged_model import log_model

        for file in (self.study.report, self.study.folder / "best.yaml"):
            if file.exists():
                self.client.log_artifact(root, str(file))
        if self.study.model.exists():
            log_model(self.store, root, self.study.model)
        for run in result.get("runs", []) if not self.single else []:
            if run["model"]:
                log_model(
                    self.store, self._runs[str(run["id"])].id, self.study.folder / run["model"]
                )

    def _tags(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.store.config.tags.items()}

    def _run(self, name: str, title: str, started: float, tags: dict[str, str]) -> _Run:
        uid = self.study.header["uid"]
        if not self._looked:
            self._find(uid)
        if name not in self._runs:
            tags |= {"sweeplab.uid": uid, "sweeplab.run": name, "sweeplab.study": self.study.name}
            tags |= {
                "sweeplab.data_digest": self.study.header["data"]["digest"],
                "mlflow.user": _user(),
            }
            tags = self._tags() | fields.provenance() | {"mlflow.source.name": "sweeplab"} | tags
            run = self.client.create_run(self.store.experiment_id, int(1000 * started), tags, title)
            self._runs[name] = _Run(run.info.run_id)
        return self._runs[name]

    def _find(self, uid: str) -> None:
        token = None
        while True:
            page = self.client.search_runs(
                [self.store.experiment_id], f"tags.`sweeplab.uid` = '{uid}'", page_token=token
            )
            for run in page:
                stamp = (
                    run.data.tags.get("sweeplab.stamp", "") if run.info.status != "RUNNING" else ""
                )
                self._runs.setdefault(
                    run.data.tags["sweeplab.run"],
                    _Run(run.info.run_id, stamp, logged=set(run.data.params)),
                )
            if not (token := page.token):
                break
        self._looked = True

    def _log(
        self, run: _Run, params: dict[str, str], metrics: list[Any], tags: dict[str, str]
    ) -> None:
        # MLflow refuses a whole batch that changes a parameter, as resuming on other devices would.
        new = [Param(name, value) for name, value in params.items() if name not in run.logged]
        self.client.log_batch(run.id, metrics, new, [RunTag(*tag) for tag in tags.items()])

    def _end(self, run: _Run, state: str, stamp: str, at: float) -> None:
        self.client.set_terminated(run.id, fields.STATUS[state], int(1000 * at))
        self.client.set_tag(run.id, "sweeplab.stamp", stamp)
        run.stamp = stamp


def _metrics(values: dict[str, float], at: float, step: int) -> list[Any]:
    return [Metric(fields.key(name), value, int(1000 * at), step) for name, value in values.items()]


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have no name
        return "unknown"
