import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

import sweeplab
from tests import samples
from tests.processes import COMMAND, all_runs, free_port, journal_events, run, started, wait_for

pytestmark = pytest.mark.slow
DASK = [sys.executable, "-m", "dask"]


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler's address, and a function that adds a worker with its own folder and cache."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with ExitStack() as stack:
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        stack.enter_context(started([*DASK, "scheduler", "--port", port, *local]))

        def add_worker(*options):
            home = tmp_path_factory.mktemp("worker")
            command = [*DASK, "worker", address, "--nthreads", 1, "--no-nanny", *local, *options]
            env = os.environ | {"SWEEPLAB_CACHE": str(home / "cache")}
            return stack.enter_context(started(command, cwd=home, env=env)), home

        yield address, add_worker


def test_a_sweep_on_dask_survives_a_killed_worker(cluster, store):
    address, add_worker = cluster
    victim, _ = add_worker()
    words = [
        "sweep",
        *samples.own_models(),
        "model.pause=0.1",
        "sweep.trials=24",
        "sweep.pruner=none",
        "sweep.confirm.top=0",
    ]
    with started(
        [*COMMAND, *words, f"sweep.cluster={address}", "--json"], stdout=subprocess.PIPE
    ) as process:
        wait_for(lambda: journal_events("epoch"))
        _, home = add_worker()  # joins mid-sweep
        wait_for(
            lambda: (
                list(home.glob("cache/prepared/[!.]*"))
                and len(journal_events("start")) - len(journal_events("end")) == 2
            )
        )
        family = psutil.Process(victim.pid).children(recursive=True)
        for member in (victim, *family):
            member.kill()
        result = json.loads(process.communicate(timeout=200)[0])
    assert result["trials"] == {"complete": 24, "pruned": 0, "failed": 0}
    assert [run.info.status for run in all_runs(store, "search")] == ["FINISHED"] * 24
    assert sweeplab.load(result["model"], allow_code=True).metrics == result["best"]["metrics"]
    assert not list(home.glob("mlflow.db"))


def test_a_version_mismatch_is_named(cluster, reviews):
    address, add_worker = cluster
    add_worker("--preload", "import sweeplab; sweeplab.__version__ = '0.0.1'")
    error = run("sweep", *reviews, f"sweep.cluster={address}", status=2).stderr
    assert "Version mismatch" in error
    assert "0.0.1" in error


def test_an_unreachable_scheduler_is_named(reviews):
    assert (
        "No Dask scheduler answers"
        in run("sweep", *reviews, f"sweep.cluster=tcp://127.0.0.1:{free_port()}", status=2).stderr
    )


@pytest.mark.parametrize("launcher", ["torchrun", "slurm"])
def test_train_on_two_nodes_under_a_launcher(launcher, reviews, store):
    """The launchers' own variables, with a rendezvous that listens on loopback only."""
    import socket

    words = [*reviews, "model.dropout=0", "model.word_dropout=0"]
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    rendezvous = torch.distributed.TCPStore(
        "127.0.0.1",
        port,
        is_master=True,
        wait_for_workers=False,
        master_listen_fd=listener.detach(),
    )
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCHELASTIC_USE_AGENT_STORE": True,
        "TORCHELASTIC_RESTART_COUNT": 0,
    }

    def variables(rank):
        if launcher == "torchrun":
            own = {
                "TORCHELASTIC_RUN_ID": "x",
                "RANK": rank,
                "GROUP_RANK": rank,
                "LOCAL_RANK": 0,
                "WORLD_SIZE": 2,
            }
        else:
            own = {
                "SLURM_PROCID": rank,
                "SLURM_NODEID": rank,
                "SLURM_LOCALID": 0,
                "SLURM_NTASKS": 2,
                "SLURM_JOB_NAME": "x",
                "SLURM_NTASKS_PER_NODE": 1,
            }
        return os.environ | {name: str(value) for name, value in (shared | own).items()}

    command = [*COMMAND, "train", *words, "trainer.num_nodes=2", "--json"]
    with ExitStack() as stack:
        ranks = [
            stack.enter_context(started(command, env=variables(rank), stdout=subprocess.PIPE))
            for rank in (0, 1)
        ]
        outputs = [process.communicate(timeout=200)[0] for process in ranks]
    del rendezvous
    assert ([process.returncode for process in ranks], outputs[1], len(all_runs(store))) == (
        [0, 0],
        "",
        1,
    )
    models = json.loads(outputs[0])["model"], sweeplab.train(words).model
    torch.testing.assert_close(
        *(load_file(Path(m, "weights.safetensors")) for m in models), atol=2e-4, rtol=0
    )
