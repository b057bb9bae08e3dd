"""Fast hyperparameter sweeps for small networks, with a winner you can trust and serve."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from sweeplab.errors import UsageError, WorkFailed

if TYPE_CHECKING:
    from sweeplab.api.loading import load
    from sweeplab.api.sweeping import sweep
    from sweeplab.api.training import train

__version__ = "0.1.0"
__all__ = ["UsageError", "WorkFailed", "load", "sweep", "train"]

# The libraries read these when they are imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")

_HOMES = {"load": "loading", "sweep": "sweeping", "train": "training"}


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` and worker processes do not pay for the whole package.
    if name in _HOMES:
        return getattr(importlib.import_module(f"sweeplab.api.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'sweeplab' has no attribute {name!r}")
