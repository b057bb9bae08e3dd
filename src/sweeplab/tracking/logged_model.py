"""A model folder as an MLflow model, and back."""

import shutil
import tempfile
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import sweeplab
from sweeplab.data.prepared import ENCODER_FOLDER, STATE_FILE
from sweeplab.errors import UsageError
from sweeplab.inference.saved import MANIFEST
from sweeplab.storage import digest, read_json
from sweeplab.tracking.store import Store, database_file, open_client, resolve_uri

_REQUIREMENTS = (
    *("mlflow", "torch", "numpy", "numba", "pandas", "pyarrow", "pydantic", "pillow"),
    *("safetensors", "tokenizers", "chardet", "filelock", "platformdirs", "xxhash"),
)


def log_model(store: Store, run_id: str, folder: Path) -> None:
    """sweeplab's own source goes with it, so the place that serves it need not install sweeplab."""
    import mlflow.pyfunc

    manifest, state = read_json(folder / MANIFEST), read_json(folder / ENCODER_FOLDER / STATE_FILE)
    needed = [*_REQUIREMENTS, *(["transformers"] if state.get("contextual") else [])]
    if not manifest["config"]["model"]["_target_"].startswith("sweeplab."):
        needed += ["hydra-core", "pytorch-lightning"]
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        package = Path(sweeplab.__file__).parent
        code = shutil.copytree(
            package,
            Path(scratch, "sweeplab"),
            ignore=shutil.ignore_patterns("__pycache__", "bundled", "py.typed"),
        )
        mlflow.pyfunc.save_model(
            str(Path(scratch, "model")),
            python_model=str(package / "tracking" / "pyfunc_entry.py"),
            artifacts={"model": str(folder)},
            code_paths=[str(code)],
            signature=_signature(manifest, state),
            # Less a suffix such as +cpu, which no index has.
            pip_requirements=[
                f"{name}=={metadata.version(name).partition('+')[0]}" for name in needed
            ],
        )
        store.client.log_artifacts(run_id, str(Path(scratch, "model")), "model")
    if name := store.config.register_as:
        _register(store.client, name, run_id, digest(manifest))


def _register(client: Any, name: str, run_id: str, content: str) -> None:
    from mlflow.exceptions import MlflowException

    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    versions = client.search_model_versions(f"run_id = '{run_id}'")
    if not any(v.name == name and v.tags.get("sweeplab.model") == content for v in versions):
        source = f"{client.get_run(run_id).info.artifact_uri}/model"
        client.create_model_version(name, source, run_id, {"sweeplab.model": content})


def _signature(manifest: dict[str, Any], state: dict[str, Any]) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema, TensorSpec
    from mlflow.types.schema import AnyType

    columns, spec = manifest["layout"]["inputs"], manifest["spec"]
    if state["kind"] == "text":  # one column goes unnamed, so that a plain list of texts fits too
        inputs = [ColSpec("string", name if len(columns) > 1 else None) for name in columns]
    elif state["kind"] == "table" or len(columns) > 1:  # 3, 3.0 and "3" are all the same to us
        inputs = [ColSpec(AnyType(), name) for name in columns]
    elif state["pictures"]:
        inputs = [
            TensorSpec(np.dtype("uint8"), (-1, -1, -1, *([3] if spec["shape"][0] == 3 else [])))
        ]
    else:
        inputs = [TensorSpec(np.dtype(state["raw_dtype"]), (-1, *state["raw_shape"]))]
    if spec["task"] == "reconstruction":
        return ModelSignature(Schema(inputs))
    outputs = [ColSpec("string" if spec["classes"] else "double", "prediction")]
    outputs += [ColSpec("double", f"probability_{name}") for name in spec["classes"]]
    return ModelSignature(Schema(inputs), Schema(outputs))


def download_model(uri: str, scratch: Path) -> Path:
    """The model folder inside a `runs:/` or `models:/` URI. None of its code is run."""
    tracking = resolve_uri(None)
    try:
        if (file := database_file(tracking)) and not file.exists():
            raise FileNotFoundError(f"{file} does not exist; set MLFLOW_TRACKING_URI")
        open_client(tracking)
        from mlflow.artifacts import download_artifacts

        found = download_artifacts(
            uri, dst_path=str(scratch), tracking_uri=tracking, registry_uri=tracking
        )
    except Exception as error:  # as in `connect`
        raise UsageError(f"{uri} cannot be fetched from {tracking}: {str(error)[:300]}") from None
    if not (manifest := next(Path(found).rglob(MANIFEST), None)):
        raise UsageError(f"{uri} holds no sweeplab model.")
    return manifest.parent
