"""`sweeplab status`, `report` and `ui`."""

import os
import time
from argparse import Namespace
from contextlib import suppress
from typing import Any

from sweeplab.api.calling import interruptible
from sweeplab.cli.printing import near, show, show_json, show_metrics, show_study, show_table
from sweeplab.errors import UsageError, WorkFailed
from sweeplab.studies.leaderboard import Table, ranked, trial_counts
from sweeplab.studies.study import Study, find_study, study_folders
from sweeplab.terminal import say


def status(args: Namespace) -> None:
    if not args.study:
        return _list_studies(args.json)
    study = find_study(args.study)
    summary = _summary(study)
    if args.json:
        trials = [
            {key: getattr(t, key) for key in ("name", "state", "params", "metrics")}
            for t in _ranked(study)
        ]
        return show_json(summary | {"leaderboard": trials})
    show(f"{study.name}: {summary['state']}", "")
    if study.header["kind"] != "train":
        return show_study(study, summary["state"] == "finished")
    return show_metrics(_ranked(study)[0].metrics) if _ranked(study) else None


def _stage(study: Study) -> str:
    return "search" if study.header["kind"] == "sweep" else "train"


def _ranked(study: Study) -> list[Any]:
    return ranked(study, _stage(study))


def _summary(study: Study) -> dict[str, Any]:
    latest = max((training.started for training in study.trainings()), default=0)
    finished = study.result and study.result["time"] > latest
    return {
        "study": study.name,
        "kind": study.header["kind"],
        "state": "running" if study.is_running() else "finished" if finished else "stopped",
        "trials": trial_counts(study, _stage(study)),
        "metric": study.goal.key,
        "best": next((training.metrics[study.goal.key] for training in _ranked(study)), None),
        "created": time.strftime("%Y-%m-%d %H:%M", time.localtime(study.header["created"])),
    }


def _list_studies(as_json: bool) -> None:
    summaries, rows = [], []
    for folder in study_folders():
        try:
            study = Study(folder)
        except UsageError as error:
            say(str(error))
            continue
        summaries.append(entry := _summary(study))
        best = (
            "" if entry["best"] is None else f"{entry['metric']} {study.goal.show(entry['best'])}"
        )
        rows.append(
            [study.name, entry["state"], str(sum(entry["trials"].values())), best, entry["created"]]
        )
    if as_json:
        show_json(summaries)
    elif rows:
        show_table(Table("Studies", ["study", "state", "trials", "best", "created"], rows))
    else:
        show("There are no studies here. Start one with `sweeplab sweep`.")


def report(args: Namespace) -> None:
    from sweeplab.report.page import write_report

    study = find_study(args.study)
    if study.header["kind"] != "sweep" or not study.result:
        raise UsageError(
            f"{study.name} is not a finished sweep. See `sweeplab status {study.name}`."
        )
    write_report(study)
    if args.json:
        show_json({"study": study.name, "report": study.report})
    else:
        show(str(near(study.report)))


def ui(args: Namespace) -> None:
    from sweeplab.tracking.dashboard import HOST, link, serving
    from sweeplab.tracking.mirror import links_of
    from sweeplab.tracking.store import database_file, is_server, resolve_uri

    study = None
    with suppress(UsageError):
        study = find_study(None)
    stored = next(
        (
            uri
            for folder in [*([study.folder] if study else []), *study_folders()]
            if (uri := links_of(folder).get("uri"))
        ),
        None,
    )
    uri = resolve_uri(os.environ.get("MLFLOW_TRACKING_URI") or stored)
    if is_server(uri):
        return show(link(uri, study))
    if (file := database_file(uri)) and not file.exists():
        raise UsageError(f"There is no {file} yet. Run `sweeplab sweep` first.")
    say("Starting MLflow…")
    with interruptible(), serving(uri, args.port) as server:
        print(link(f"http://{HOST}:{args.port}", study), flush=True)
        say("Ctrl-C stops it.")
        raise WorkFailed(f"MLflow's server ended with status {server.wait()}.")
