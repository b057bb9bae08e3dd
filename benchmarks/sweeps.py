"""Whole sweeps: beside the baselines, on more workers, and the framework's own cost."""

import time
from pathlib import Path

import torch

from benchmarks.epochs import sentence_files
from benchmarks.measure import BASELINE, Bench, Run, row
from tests.servers import proxy, tracking_server

SPACE = [
    "model.kernel_sizes=[1,2,3],[2,3,4],[3,4,5],[4,5,6]",
    "model.channels=range(50,201,50)",
    "model.dropout=interval(0.1,0.6)",
    "optimizer.lr=tag(log,interval(3e-4,3e-3))",
    "sweep.trials=20",
    "trainer.max_epochs=5",
    "sweep.confirm.top=0",
]
# Trials that all cost the same, so that counting them measures throughput.
EVEN = [
    "embeddings=none",
    "model.kernel_sizes=[1,2]",
    "model.channels=100",
    "sweep.pruner=none",
    "sweep.confirm.top=0",
    "trainer.max_epochs=3",
]
TINY = [
    "dnn",
    "model.hidden=[]",
    "data.batch_size=256",
    "sweep.pruner=median",
    "sweep.confirm.top=0",
    "patience=null",
]


def _ours(bench: Bench, *extra: str) -> Run:
    words = ["sweep", *sentence_files(bench)[1], *SPACE, *extra]
    bench.sweeplab(*words, "--dry-run")  # warms the cache, as `datasets` does for the baselines
    run = bench.sweeplab(*words)
    first = min(event["started"] for event in run.events("start")) - run.began
    row(
        "sweeplab",
        f"{run.seconds:.1f} s",
        f"accuracy {run.accuracy:.1%}",
        f"{len(run.events('epoch'))} epochs",
        f"first trial after {first:.1f} s",
    )
    return run


def sweep_alone(bench: Bench) -> None:
    _ours(bench, "trainer.accelerator=cpu")


def sweep_expert(bench: Bench) -> None:
    _beside(bench, "expert", "--expert")


def sweep_usual(bench: Bench) -> None:
    _beside(bench, "usual")


def _beside(bench: Bench, name: str, *flags: str) -> None:
    """sweeplab runs before and after, since the machine's speed may drift meanwhile."""
    before = _ours(bench, "trainer.accelerator=cpu")
    run = bench.run([*BASELINE, "sweep", sentence_files(bench)[0], *flags])
    ours = (before.seconds + _ours(bench, "trainer.accelerator=cpu", "seed=1").seconds) / 2
    row(
        name,
        f"{run.seconds:.0f} s",
        f"accuracy {run.accuracy:.1%}",
        f"sweeplab is {run.seconds / ours:.1f}x",
    )


def gpu(bench: Bench) -> None:
    if not torch.cuda.is_available():
        raise FileNotFoundError("needs a CUDA GPU")
    ours = _ours(bench, "trainer.accelerator=gpu")
    usual = bench.run([*BASELINE, "sweep", sentence_files(bench)[0], "--accelerator", "gpu"])
    row(
        torch.cuda.get_device_name(),
        f"usual {20 * 3600 / usual.seconds:.0f} trials an hour",
        f"sweeplab {20 * 3600 / ours.seconds:.0f}",
        f"{usual.seconds / ours.seconds:.1f}x",
    )


def default(bench: Bench) -> None:
    run = bench.sweeplab("sweep", memory=True)
    row(
        "default sweep",
        f"{run.seconds:.0f} s",
        f"{run.megabytes:.0f} MB",
        f"accuracy {run.accuracy:.1%}",
        run.result["trials"],
    )


def workers(bench: Bench) -> None:
    rates = []
    for count in (1, 2):
        run = bench.sweeplab(
            "sweep", *EVEN, f"sweep.trials={12 * count}", f"sweep.workers={count}", "threads=1"
        )
        ends = sorted(event["ended"] for event in run.events("end"))
        # Past the first trials, which share the workers with the baselines' fit.
        window = ends[2 * count - 1], ends[-count - 1]
        starts = {event["id"]: event["started"] for event in run.events("start")}
        spans = [(starts[event["id"]], event["ended"]) for event in run.events("end")]
        inside = [
            (max(0, min(end, window[1]) - max(start, window[0])), end - start)
            for start, end in spans
        ]
        seconds = window[1] - window[0]
        rates.append(sum(part / whole for part, whole in inside) / seconds)
        row(
            f"{count} workers",
            f"{3600 * rates[-1]:.0f} trials an hour",
            f"busy {sum(part for part, _ in inside) / count / seconds:.0%}",
        )
    row(f"two workers finish {rates[1] / rates[0]:.2f}x the trials of one")


def overhead(bench: Bench) -> None:
    """Trials of one step each, so that nearly all of the time is the framework's."""
    few, many = (
        bench.sweeplab(
            "sweep",
            *TINY,
            "trainer.max_epochs=1",
            f"sweep.trials={n}",
            "sweep.workers=1",
            "threads=1",
        )
        for n in (10, 1000)
    )
    stored = [
        sum(f.stat().st_size for f in run.folder.rglob("*") if f.is_file()) for run in (few, many)
    ]
    row(
        "1,000 tiny trials",
        f"{(many.seconds - few.seconds) / 0.99:.0f} ms a trial",
        f"{(stored[1] - stored[0]) / 990_000:.0f} kB a trial",
    )


def events(bench: Bench) -> None:
    """The coordinator's side of an epoch: the journal, the pruner and the mirror into MLflow."""
    import contextlib
    import io

    from sweeplab.search.budget import Budget
    from sweeplab.search.plan import Plan
    from sweeplab.search.searching import Search
    from sweeplab.studies.study import open_study
    from sweeplab.tracking.mirror import Mirror
    from sweeplab.tracking.store import connect
    from sweeplab.training.jobs import Began, Epoch, Outcome, Seat
    from sweeplab.workers.pool import Workers

    with contextlib.chdir(bench.folder()), contextlib.redirect_stderr(io.StringIO()):
        plan = Plan(None, [*TINY[1:], "model=dnn", "sweep.trials=200"], [], searching=True)
        study = open_study(Path("study"), plan.header("sweep") | {"parameters": {}})
        search = Search(plan, study, Workers(Seat()), Budget(plan.config.sweep, 0))
        names = [
            f"{split}/{name}"
            for split in ("train", "val")
            for name in ("loss", "accuracy", "macro_f1")
        ]
        with Mirror(connect(plan.config.tracking), study):
            began = time.perf_counter()
            while task := search.next_task():
                task.on_event(Began([]))
                for number in range(10):
                    metrics = dict.fromkeys(names, float(torch.rand(())))
                    task.on_event(Epoch(number, metrics))
                task.on_done(Outcome("complete", metrics))
            seconds = time.perf_counter() - began
    row(
        "200 trials of 10 epochs", f"{2000 / seconds:.0f} epoch events a second, proposals included"
    )


def slow_tracking(bench: Bench) -> None:
    with tracking_server(bench.folder()) as port:
        times = []
        for delay in (0.0, 0.1):
            with proxy(port, delay) as front:
                uri = f"tracking.uri=http://127.0.0.1:{front.server_port}"
                times.append(bench.sweeplab("sweep", *EVEN, "sweep.trials=16", uri).search_seconds)
            row(f"{1000 * delay:.0f} ms a request", f"the search took {times[-1]:.1f} s")
    row(f"{times[1] / times[0] - 1:+.1%}")
