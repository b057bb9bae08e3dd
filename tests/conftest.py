"""Every test works in its own folder, with real stores, and never reaches the network."""

import os
import shutil
import sys
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, settings

import sweeplab  # noqa: F401  (turns the libraries' telemetry off before they load)
from tests import samples

os.environ["HF_ENDPOINT"] = "http://127.0.0.1:9"  # nothing listens there
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(name, None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    os.environ["SWEEPLAB_CACHE"] = str(folder / "cache")
    return folder


@pytest.fixture(autouse=True)
def workdir(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("mine", None)


@pytest.fixture(scope="session")
def empty_database(shared):
    from sweeplab.tracking.store import _create_database

    _create_database(shared / "empty.db")
    return shared / "empty.db"


@pytest.fixture
def store(empty_database, workdir):
    """An MLflow client on ./mlflow.db, which is copied since creating one takes a second."""
    from sweeplab.tracking.store import open_client

    shutil.copy(empty_database, "mlflow.db")
    return open_client(f"sqlite:///{workdir / 'mlflow.db'}")


@pytest.fixture
def inline(monkeypatch):
    """Sweeps train in this process, which saves each test the start of a worker."""
    from sweeplab.training.jobs import Seat
    from sweeplab.workers.pool import Workers

    @contextmanager
    def start(*_, **__):
        yield Workers(Seat())

    monkeypatch.setattr("sweeplab.api.sweeping.start_workers", start)
    monkeypatch.setattr("sweeplab.api.training.start_workers", start)


@pytest.fixture(scope="session")
def encoder(shared):
    """A tiny BERT in the Hub's layout."""
    return samples.tiny_encoder(shared / "tiny-bert")


@pytest.fixture
def reviews():
    """Overrides for a small text set that trains in a blink."""
    samples.reviews().to_csv("reviews.csv", index=False)
    return ["data.path=reviews.csv", "embeddings=none", "embeddings.dim=16", "trainer.max_epochs=3"]


@pytest.fixture
def cli(capsys):
    """Runs a command in this process: its status, stdout and stderr."""
    from sweeplab.cli.main import main

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run
