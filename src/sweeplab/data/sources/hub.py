"""Data sets on the Hugging Face Hub, and local folders laid out in the same way."""

import functools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from sweeplab.errors import UsageError

if TYPE_CHECKING:
    from datasets import Dataset

HUB_SECONDS = 8


def is_hub_id(path: str) -> bool:
    """`owner/name`, unless it reads as a mistyped local path."""
    data_file = re.search(r"(?i)\.(csv|tsv|txt|jsonl?|parquet|xlsx?|np[yz]|bin|vec|gz)$", path)
    shaped = re.fullmatch(r"[A-Za-z0-9][\w.-]*/[\w.-]+", path, re.ASCII)
    return bool(shaped) and not data_file and not Path(path.split("/")[0]).exists()


def check_reachable(repo: str, kind: str, file: str, revision: str | None, advice: str) -> None:
    """One quick request, since the download functions retry for minutes."""
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repo, file, repo_type=kind, revision=revision)
    try:
        get_hf_file_metadata(url, timeout=HUB_SECONDS)
    except errors.EntryNotFoundError:
        return
    except Exception as error:  # the HTTP client's errors share no narrower base
        cause = str(error).strip().splitlines()[0][:200] if str(error) else type(error).__name__
        raise UsageError(
            f"Cannot get the {kind} {repo} from the Hub at {constants.ENDPOINT}: {cause}\n"
            f"{advice}, or set HF_ENDPOINT to a mirror."
        ) from None


@functools.cache
def read_hub(path: str, name: str | None, revision: str | None) -> dict[str, "Dataset"]:
    import datasets

    cached = Path(datasets.config.HF_DATASETS_CACHE, path.replace("/", "___"))
    if not (cached.exists() or os.environ.get("HF_HUB_OFFLINE")):
        check_reachable(
            path, "dataset", "README.md", revision, "Give data.path a local file or folder"
        )
    return load(path, name, revision=revision)


def load(path: str, name: str | None, **options: object) -> dict[str, "Dataset"]:
    import datasets

    try:
        return dict(datasets.load_dataset(path, name, **options))
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise UsageError(
            f"{path} cannot be loaded: {error}\n(data.name picks a configuration.)"
        ) from None
