"""Vectors from a Hub model, or a folder in the same layout."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from sweeplab.data.sources.hub import check_reachable
from sweeplab.data.vectors.base import Vectors
from sweeplab.errors import UsageError
from sweeplab.storage import content_digest, link_or_copy, read_json, user_path
from sweeplab.terminal import say

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
_TABLE = r"(^|\.)(word_embeddings|wte|shared|embed_tokens|tok_embeddings|embeddings?)(\.weight)?$"


class ModelVectors(Vectors):
    def __init__(self, name: str, revision: str | None) -> None:
        local = user_path(name)
        self.folder = local if local.is_dir() else _download(name, revision)
        if missing := [file for file in (TOKENIZER, WEIGHTS) if not (self.folder / file).exists()]:
            raise UsageError(f"embeddings.source={name} lacks {' and '.join(missing)}.")
        self.name = local.resolve().name if local.is_dir() else name
        self.revision = content_digest(local) if local.is_dir() else self.folder.name
        try:
            with safe_open(self.folder / WEIGHTS, "np") as weights:
                self.key = next(key for key in weights.keys() if re.search(_TABLE, key))  # noqa: SIM118
                self.rows, self.width = weights.get_slice(self.key).get_shape()
        except (StopIteration, SafetensorError):
            raise UsageError(
                f"embeddings.source={name} has no readable table of token vectors."
            ) from None

    def tokenizer(self, texts: pa.Array) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self.folder / TOKENIZER))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def commonest(self, tokenizer: Tokenizer, seen: np.ndarray) -> np.ndarray:
        # Vocabularies run roughly from common to rare. A multilingual one is mostly other scripts.
        blocks = {ord(str(tokenizer.id_to_token(index))[-1]) >> 8 for index in seen.tolist()}
        fitting = [i for token, i in tokenizer.get_vocab().items() if ord(token[-1]) >> 8 in blocks]
        return np.sort(fitting).astype(np.int64)

    def vectors(self, tokenizer: Tokenizer, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import torch  # NumPy cannot read bfloat16

        found = ids < self.rows
        with safe_open(self.folder / WEIGHTS, "pt") as weights:
            return weights.get_tensor(self.key)[torch.from_numpy(ids[found])].float().numpy(), found

    def save_encoder(self, folder: Path) -> int:
        if not (self.folder / CONFIG).exists():
            raise UsageError(
                f"embeddings.source={self.name} lacks {CONFIG}, which an encoder needs."
            )
        folder.mkdir()
        for file in (CONFIG, WEIGHTS):
            link_or_copy((self.folder / file).resolve(), folder / file)
        # Less the start and end tokens, and the two positions that RoBERTa keeps for itself.
        return read_json(self.folder / CONFIG).get("max_position_embeddings", 512) - 4


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    files = (CONFIG, TOKENIZER, WEIGHTS)
    cached = [try_to_load_from_cache(name, file, revision=revision) for file in files]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    advice = "Use embeddings=none to train without pretrained vectors"
    check_reachable(name, "model", CONFIG, revision, advice)
    say(f"Downloading {name}, once. (embeddings=none needs no download.)")
    try:
        return [Path(hf_hub_download(name, file, revision=revision)) for file in files][-1].parent
    except Exception as error:  # the HTTP client's errors share no narrower base
        raise UsageError(
            f"Cannot download {name} ({', '.join(files)}): {str(error).splitlines()[0]}\n"
            f"{advice}, or set HF_ENDPOINT to a mirror."
        ) from None
