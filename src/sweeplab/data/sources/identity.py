"""Digests of the data's content, taken without reading its rows."""

from pathlib import Path

from sweeplab.config.schema import DataConfig
from sweeplab.data.sources import hub
from sweeplab.errors import Problems, UsageError, suggestion
from sweeplab.storage import content_digest, digest, user_path

PATH_KEYS = ("path", "val_path", "test_path")


def source_digests(config: DataConfig) -> dict[str, str]:
    problems, digests = Problems(), {}
    for key in PATH_KEYS:
        if path := getattr(config, key):
            with problems.noting():
                digests[key] = _digest_of(key, path, config)
    problems.raise_any()
    return digests


def _digest_of(key: str, path: str, config: DataConfig) -> str:
    local = user_path(path)
    if not local.exists() and hub.is_hub_id(path):
        splits = hub.read_hub(path, config.name, config.revision)
        return digest({name: rows._fingerprint for name, rows in splits.items()})
    try:
        return digest(local.suffix.lower(), content_digest(local))
    except OSError as error:
        raise unreadable(f"data.{key}=", local, error) from None


def unreadable(prefix: str, path: Path, error: OSError) -> UsageError:
    if path.exists():
        return UsageError(f"{prefix}{path} cannot be read: {error.strerror}.")
    beside = [str(other) for other in path.parent.iterdir()] if path.parent.is_dir() else []
    return UsageError(f"{prefix}{path} does not exist.{suggestion(str(path), beside[:2000])}")
