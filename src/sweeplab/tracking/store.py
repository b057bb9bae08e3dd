"""Opens the tracking store and its experiment."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from sweeplab.config.schema import TrackingConfig
from sweeplab.errors import UsageError
from sweeplab.storage import user_path

_SQLITE = "sqlite:///"
_TRAINING = {"mlflow.experimentKind": "custom_model_development"}  # and not the GenAI pages
DEFAULT_DATABASE = "mlflow.db"


@dataclass(frozen=True)
class Store:
    client: Any
    uri: str
    experiment_id: str
    config: TrackingConfig


def resolve_uri(given: str | None) -> str:
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{DEFAULT_DATABASE}"
    file = database_file(uri)
    return f"{_SQLITE}{file.as_posix()}" if file else uri


def database_file(uri: str) -> Path | None:
    return user_path(uri.removeprefix(_SQLITE)).resolve() if uri.startswith(_SQLITE) else None


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def open_client(uri: str) -> Any:
    # The mirror retries by itself, and a refusal should be known at once.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")  # what it logs, it also raises
    from mlflow import MlflowClient

    logging.getLogger("alembic").setLevel(logging.ERROR)
    return MlflowClient(uri, registry_uri=uri)


def connect(config: TrackingConfig) -> Store:
    uri = resolve_uri(config.uri)
    name = config.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "sweeplab"
    try:
        if file := database_file(uri):
            _create_database(file)
        client = open_client(uri)
        # A server places artifacts itself. A database would place them under each client's folder.
        home = (
            None if is_server(uri) else ((file.parent if file else Path.cwd()) / "mlruns").as_uri()
        )
        experiment = client.get_experiment_by_name(name) or _create_experiment(client, name, home)
    except Exception as error:  # MLflow, SQLAlchemy and the database drivers share no narrower base
        if isinstance(error, OSError) and error.errno:
            raise
        raise refusal(uri, error) from None
    if experiment.lifecycle_stage != "active":
        raise UsageError(
            f"The MLflow experiment {name} is deleted. Restore it, or set tracking.experiment."
        )
    return Store(client, uri, experiment.experiment_id, config)


def refusal(uri: str, error: Exception) -> UsageError:
    return UsageError(
        f"MLflow at {uri} cannot be used: {str(error)[:500]}\nCheck tracking.uri and "
        "MLFLOW_TRACKING_URI."
    )


def _create_experiment(client: Any, name: str, home: str | None) -> Any:
    try:
        return client.get_experiment(client.create_experiment(name, home, _TRAINING))
    except Exception:
        if experiment := client.get_experiment_by_name(name):  # another sweep was quicker
            return experiment
        raise


def _create_database(file: Path) -> None:
    """Under another name first: a database whose creation was cut off never opens."""
    if file.exists():
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}.draft")
    with FileLock(lock := file.with_name(f".{file.name}.lock")):
        if not file.exists():
            for stale in file.parent.glob(f".{file.name}.*.draft*"):
                stale.unlink()
            open_client(f"{_SQLITE}{draft.as_posix()}")._tracking_client.store.engine.dispose()
            draft.rename(file)
    with suppress(OSError):  # the database exists, so nobody needs the lock again
        lock.unlink()
