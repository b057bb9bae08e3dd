"""`sweeplab.load`."""

import shutil
import tempfile
import weakref
from pathlib import Path

from sweeplab.errors import UsageError, listing, suggestion
from sweeplab.inference.model import Model
from sweeplab.inference.saved import MANIFEST
from sweeplab.storage import user_path
from sweeplab.studies.study import OUTPUTS


def load(model: str | Path, allow_code: bool = False) -> Model:
    """A model folder, a study's name, or an MLflow `runs:/` or `models:/` URI.

    A model built on your own class is imported only with `allow_code`.
    """
    if str(model).startswith(("runs:/", "models:/")):
        from sweeplab.tracking.logged_model import download_model

        scratch = tempfile.mkdtemp(prefix="sweeplab-")
        try:
            loaded = Model(download_model(str(model), Path(scratch)), allow_code)
        except BaseException:
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        weakref.finalize(loaded, shutil.rmtree, scratch, ignore_errors=True)
        return loaded
    path = user_path(model)
    for folder in (path, path / "model", OUTPUTS / path / "model", path / "artifacts" / "model"):
        if (folder / MANIFEST).exists():
            return Model(folder.resolve(), allow_code)
    names = [file.parents[1].name for file in OUTPUTS.glob(f"*/model/{MANIFEST}")]
    raise UsageError(
        f"{model} is not a model folder (one with a {MANIFEST}), a finished study or an MLflow URI."
        f"{suggestion(str(model), names)} Studies with a model: {listing(names) or 'none'}."
    )
