"""The model folder: its format, and how it is written and checked."""

import shutil
from pathlib import Path
from typing import Any

import sweeplab
from sweeplab.data.prepared import ENCODER_FOLDER, Prepared
from sweeplab.errors import UsageError
from sweeplab.inference.own_code import own_sources, write_sources
from sweeplab.storage import build_folder, content_digest, files_in, read_json, write_json

FORMAT = 1
MANIFEST, WEIGHTS, CODE = "model.json", "weights.safetensors", "code"


def save_model(
    folder: Path, config: dict[str, Any], data: Prepared, weights: bytes, metrics: dict[str, float]
) -> None:
    def fill(draft: Path) -> None:
        (draft / WEIGHTS).write_bytes(weights)
        shutil.copytree(data.encoder, draft / ENCODER_FOLDER, copy_function=shutil.copyfile)
        write_sources(own_sources(config["model"]), draft / CODE)
        files = {f.relative_to(draft).as_posix(): content_digest(f) for f in files_in(draft)}
        manifest = {"format": FORMAT, "sweeplab": sweeplab.__version__, "config": config}
        manifest |= {key: data.meta[key] for key in ("spec", "layout", "labels", "reading")}
        write_json(draft / MANIFEST, manifest | {"metrics": metrics, "files": files})

    build_folder(folder, fill)


def read_manifest(folder: Path) -> dict[str, Any]:
    """Refuses a folder that is damaged or too new."""
    try:
        manifest = read_json(folder / MANIFEST)
        if manifest["format"] > FORMAT:
            raise UsageError(
                f"{folder} has model format {manifest['format']}, and this sweeplab reads up to "
                f"{FORMAT}. Upgrade sweeplab."
            )
        for name, expected in manifest["files"].items():
            file = folder / name
            if not file.resolve().is_relative_to(folder.resolve()) or not file.is_file():
                raise damaged(folder, f"{name} is missing")
            if content_digest(file) != expected:
                raise damaged(folder, f"{name} has changed since it was saved")
    except UsageError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder, f"{MANIFEST} cannot be read ({error})") from None
    return manifest


def damaged(folder: Path, cause: str) -> UsageError:
    return UsageError(f"The model in {folder} is damaged: {cause}.")
