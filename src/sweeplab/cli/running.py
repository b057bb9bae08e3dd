"""`sweeplab train` and `sweeplab sweep`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import asdict

import yaml

from sweeplab.api.calling import read_arguments
from sweeplab.api.progress import describe_data
from sweeplab.cli.printing import near, show, show_json, show_metrics, show_study, show_table
from sweeplab.config.overrides import spelled
from sweeplab.config.schema import scrubbed
from sweeplab.errors import WorkFailed
from sweeplab.search.plan import Plan
from sweeplab.studies.leaderboard import Table
from sweeplab.studies.study import Study, check_identity


def train(args: Namespace) -> None:
    from sweeplab.api import training

    if args.cfg:
        return _show_config(args, searching=False)
    with redirect_stdout(sys.stderr):  # a user's model may print
        found = training.train(args.words, config_dir=args.config_dir, multirun=args.multirun)
    results = found if args.multirun else [found] * bool(found)
    if args.json and results:
        show_json({"runs": list(map(asdict, results))} if args.multirun else asdict(results[0]))
    for result in [] if args.json else results:
        if result.params:
            show(" ".join(f"{key}={spelled(value)}" for key, value in result.params.items()))
        if result.model:
            show_metrics(result.metrics)
            show(
                f"model:   {near(result.model)}", f"run:     {result.run_id}", *[""] * args.multirun
            )
    if failed := sum(result.model is None for result in results):
        raise WorkFailed(f"{failed} of {len(results)} runs failed.")
    return None


def sweep(args: Namespace) -> None:
    from sweeplab.api.sweeping import run_sweep

    if args.cfg:
        return _show_config(args, searching=True)
    if args.dry_run:
        return _dry_run(args)
    result = run_sweep(args.words, {}, args.config_dir, args.started)
    study = Study(result.folder)
    if not args.json:
        return show_study(study, finished=True)
    assert study.result
    extras = {
        key: study.result[key] for key in ("trials", "ending", "command", "finalists", "contenders")
    }
    return show_json(asdict(result) | extras)


def _show_config(args: Namespace, searching: bool) -> None:
    plan = Plan(*read_arguments(args.words, {}), args.config_dir, searching)
    values = plan.composer.values(resolve=args.resolve)
    if searching:
        values["sweep"]["space"] = plan.space.written()
    print(yaml.safe_dump(scrubbed(values), allow_unicode=True, sort_keys=False), end="")


def _dry_run(args: Namespace) -> None:
    from sweeplab.api.sweeping import folder_of, workers_wanted
    from sweeplab.training.jobs import Check, Seat
    from sweeplab.workers.placement import describe, place, this_machine
    from sweeplab.workers.pool import Workers

    plan = Plan(*read_arguments(args.words, {}), args.config_dir, searching=True)
    folder, request, settings = folder_of(plan), workers_wanted(plan), plan.config.sweep
    check_identity(folder, plan.identity)
    workers = (
        f"those of {settings.cluster}"
        if settings.cluster
        else describe(place(request, this_machine(request.accelerator)))
    )
    with redirect_stdout(sys.stderr):
        Workers(Seat()).call(Check(plan.variants))
    space = plan.space.describe()
    if args.json:
        return show_json(
            scrubbed(
                {
                    "study": folder.name,
                    "space": space,
                    "rows": plan.data.meta["rows"],
                    "workers": workers,
                    "metric": plan.goal.key,
                }
            )
        )
    show(*describe_data(plan.data), "")
    show_table(Table("Space", ["key", "values"], [list(row) for row in space.items()]))
    direction = "maximise" if plan.goal.maximize else "minimise"
    return show(
        f"search:  {settings.trials or 'unlimited'} trials to {direction} {plan.goal.key}; sampler "
        f"{settings.sampler}, pruner {settings.pruner}",
        f"workers: {workers}",
        f"study:   {folder.name}",
    )
