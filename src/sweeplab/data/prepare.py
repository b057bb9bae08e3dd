"""Finds prepared data in the cache by content, and builds it when it is missing.

The readers are imported only on a miss: they take seconds to load.
"""

import functools
from pathlib import Path

from sweeplab.config.schema import Config, DataConfig, EmbeddingsConfig
from sweeplab.data.prepared import GROUP, Prepared
from sweeplab.data.sources.hub import is_hub_id
from sweeplab.data.sources.identity import PATH_KEYS, source_digests, unreadable
from sweeplab.storage import cached_folder, content_digest, digest, user_path

FORMAT = 1  # raise it whenever the same files and settings would give other arrays
_PER_BATCH = {"batch_size", "flip", "shift"}


class Preparer:
    """Digests each source once, however many trials ask for it."""

    def __init__(self) -> None:
        self._sources = functools.cache(
            lambda text: source_digests(DataConfig.model_validate_json(text))
        )
        self._vectors = functools.cache(_vectors_digest)

    def _identity(self, data: DataConfig) -> list[object]:
        names = [Path(getattr(data, key) or "").name for key in PATH_KEYS]  # they appear in notes
        return [
            FORMAT,
            self.content(data),
            names,
            data.model_dump(exclude={*PATH_KEYS, *_PER_BATCH}),
        ]

    def content(self, data: DataConfig) -> dict[str, str]:
        return self._sources(data.model_dump_json(include={*PATH_KEYS, "name", "revision"}))

    def kind(self, data: DataConfig) -> str:
        """What `data.path` holds: text, table, image or array."""

        def fill(folder: Path) -> None:
            from sweeplab.data.columns import kind_of
            from sweeplab.data.examples import read_frames

            alone = data.model_copy(update={"val_path": None, "test_path": None})
            source, frame = read_frames(alone, [])["train"]
            (folder / "kind").write_text(kind_of(frame, source, data))

        return (cached_folder("kinds", digest(self._identity(data)), fill) / "kind").read_text()

    def prepare(self, config: Config) -> Prepared:
        text = config.data.kind == "text"
        contextual = text and config.model.get("embedding_mode") == "contextual"
        labelled = not config.model.get("reconstructs")
        vectors = self._vectors(config.embeddings) if text else None
        key = digest(self._identity(config.data), vectors, contextual, labelled)

        def fill(folder: Path) -> None:
            from sweeplab.data.build import Builder

            Builder(config.data, config.embeddings, contextual, labelled).write(folder)

        cached_folder(GROUP, key, fill)
        return Prepared(key)


def _vectors_digest(config: EmbeddingsConfig) -> str:
    if not config.source:
        return str(config.dim)
    path = user_path(config.source)
    if config.source == "auto" or (not path.exists() and is_hub_id(config.source)):
        return digest(config.source, config.revision)
    try:
        return content_digest(path)
    except OSError as error:
        raise unreadable("embeddings.source=", path, error) from None
