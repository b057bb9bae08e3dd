"""Kills, signals, full disks and bad servers, with real processes."""

import json
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

import sweeplab
from sweeplab.tracking.store import open_client
from tests import samples
from tests.processes import (
    COMMAND,
    all_runs,
    gone,
    journal_events,
    run,
    run_json,
    started,
    wait_for,
)

pytestmark = pytest.mark.slow
QUIET = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def sweep():
    return [
        "sweep",
        *samples.own_models(),
        "model.pause=0.03",
        "sweep.trials=8",
        "sweep.confirm.top=1",
        "sweep.confirm.seeds=2",
    ]


def local_runs(stage=None):
    return all_runs(open_client(f"sqlite:///{Path('mlflow.db').resolve()}"), stage)


def test_kill_9_at_each_stage_loses_and_repeats_nothing(sweep):
    moments = [
        lambda: list(Path().glob(".mlflow.db.*.draft")),
        lambda: len(journal_events("end")) >= 3 and journal_events("epoch")[-1]["number"] == 0,
        lambda: any(record["stage"] == "confirm" for record in journal_events("start")),
        lambda: list(Path().glob("outputs/*/result.json")),
    ]
    for moment in moments:
        with started([*COMMAND, *sweep], **QUIET) as process:
            wait_for(moment)
            workers = psutil.Process(process.pid).children(recursive=True)
            process.kill()
            wait_for(lambda workers=workers: gone(workers), 5)
    result = run_json(*sweep)
    finished = Counter(
        record["id"] for record in journal_events("end") if record["state"] != "interrupted"
    )
    assert sum(result["trials"].values()) == len(local_runs("search")) == 8
    assert set(finished.values()) == {1}
    assert {run.info.status for run in local_runs()} == {"FINISHED"}
    assert {run.data.tags["sweeplab.state"] for run in local_runs()} <= {"complete", "pruned"}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_the_sweep_and_says_how_to_resume(sweep, number, status):
    with started([*COMMAND, *sweep, "sweep.trials=500"], **QUIET) as process:
        wait_for(lambda: len(journal_events("end")) >= 2)
        workers = psutil.Process(process.pid).children(recursive=True)
        assert run_json("status")[0]["state"] == "running"
        assert "Another process" in run(*sweep, status=2).stderr
        process.send_signal(number)
        error = process.communicate(timeout=15)[1]
    assert process.returncode == status
    assert "Best so far" in error
    assert "same command again" in error
    assert gone(workers)
    assert "RUNNING" not in {run.info.status for run in local_runs()}


def test_a_dead_worker_fails_its_trial_alone(sweep):
    space = ["optimizer.lr=0.01", "model.fault=none,die", "model.width=4,8"]
    result = run_json(*sweep, *space, "sweep.pruner=none")
    reasons = [
        run.data.tags["sweeplab.reason"]
        for run in local_runs("search")
        if run.info.status == "FAILED"
    ]
    assert result["trials"] == {"complete": 2, "pruned": 0, "failed": 2}
    assert all("worker process died" in reason for reason in reasons)


def test_a_killed_run_goes_on_from_its_checkpoint_to_the_same_weights():
    words = [
        "train",
        *samples.own_models(),
        "model.pause=0.3",
        "trainer.max_epochs=10",
        "patience=null",
    ]
    with started([*COMMAND, *words], **QUIET) as process:
        wait_for(lambda: list(Path().glob("outputs/*/last.ckpt")))
        process.kill()
    before = len(journal_events("epoch"))
    resumed = run_json(*words)
    assert len(journal_events("epoch")) - before < 10
    assert [run.info.status for run in local_runs()] == ["FINISHED"]
    straight = sweeplab.train(words[3:], "model.pause=0", config_dir="conf")
    torch.testing.assert_close(
        *(load_file(Path(m, "weights.safetensors")) for m in (resumed["model"], straight.model))
    )


def test_a_full_disk_gives_a_clear_error_and_a_study_that_resumes(sweep, store):
    import resource

    with started([*COMMAND, *sweep], **QUIET) as process:
        wait_for(lambda: len(journal_events("end")) >= 2)
        # From here on no file can grow, as on a full disk, and the journal's next line is torn.
        size = next(Path().glob("outputs/*/journal.jsonl")).stat().st_size + 40
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        error = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "disk is full" in error
    assert "Traceback" not in error
    assert sum(run_json(*sweep)["trials"].values()) == len(local_runs("search")) == 8


def test_two_sweeps_start_at_once_in_a_new_folder(sweep):
    commands = [
        [*COMMAND, *sweep, "sweep.workers=1", "sweep.trials=2", f"seed={seed}", "--json"]
        for seed in (0, 1)
    ]
    with started(commands[0], **QUIET) as first, started(commands[1], **QUIET) as second:
        studies = {
            json.loads(process.communicate(timeout=200)[0])["study"] for process in (first, second)
        }
    assert (len(studies), len(local_runs("search"))) == (2, 4)


def test_the_timeout_covers_the_whole_command(sweep):
    began = time.time()
    result = run_json(*sweep, "sweep.trials=null", "sweep.timeout=30s")
    assert result["ending"] == "timeout"
    assert result["finalists"]
    assert max(record["ended"] for record in journal_events("end")) < began + 30


def test_the_python_api_works_in_a_script_without_a_main_guard(reviews):
    Path("script.py").write_text(
        "import sweeplab\nprint('once')\n"
        f"result = sweeplab.sweep({reviews}, 'sweep.trials=2', {{'sweep.confirm.top': 0}})\n"
        "print(len(result.trials), len(sweeplab.load(result.study).predict(['warm', 'dull'])))\n"
    )
    done = subprocess.run([COMMAND[0], "script.py"], check=True, text=True, **QUIET)
    assert done.stdout == "once\n2 2\n"
