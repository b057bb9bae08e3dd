"""What `embeddings.source` means."""

import pyarrow as pa

from sweeplab.config.schema import EmbeddingsConfig
from sweeplab.data.vectors.base import Vectors
from sweeplab.data.vectors.files import FileVectors
from sweeplab.data.vectors.hub import ModelVectors
from sweeplab.storage import user_path

ENGLISH = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_FOREIGN_SHARE = 0.01  # of the letters outside ASCII; German and French have more


def choose_vectors(config: EmbeddingsConfig, texts: pa.Array) -> Vectors:
    if not config.source:
        return Vectors(config.dim)
    if config.source == "auto":
        return ModelVectors(model_for(texts), config.revision)
    if (path := user_path(config.source)).is_file():
        return FileVectors(path)
    return ModelVectors(config.source, config.revision)


def model_for(texts: pa.Array) -> str:
    letters = [c for text in texts[:2000].to_pylist() for c in text[:200] if c.isalpha()]
    foreign = sum(not letter.isascii() for letter in letters)
    return MULTILINGUAL if foreign > _FOREIGN_SHARE * len(letters) else ENGLISH
