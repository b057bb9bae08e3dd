"""Texts as token ids.

Ids 0 and 1 are padding and the unknown token. The training texts' tokens follow, commonest first,
and then the source's commonest other tokens, whose vectors stay frozen.
"""

import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from tokenizers import Tokenizer

from sweeplab.config.schema import DataConfig, EmbeddingsConfig
from sweeplab.data.encoders.base import Arrays, Encoder
from sweeplab.data.encoders.tokens import joined, runs, tokenise
from sweeplab.data.vectors.choose import choose_vectors
from sweeplab.spec import UNKNOWN, VECTORS_FILE

if TYPE_CHECKING:
    from sweeplab.data.vectors.contextual import ContextEncoder

TOKENIZER_FILE, IDS_FILE, CONTEXT_FOLDER = "tokenizer.json", "token_ids.npy", "context"
MAX_TRAINED, MAX_FROZEN, MAX_AUTO_LENGTH = 100_000, 50_000, 2048
SPREAD = 0.15  # pretrained vectors are centred and scaled to this standard deviation


class TextEncoder(Encoder):
    @classmethod
    def fit(
        cls,
        train: pd.DataFrame,
        config: DataConfig,
        embeddings: EmbeddingsConfig,
        contextual: bool,
        folder: Path,
        notes: list[str],
    ) -> "TextEncoder":
        texts = joined(train)
        source = choose_vectors(embeddings, texts)
        tokenizer = source.tokenizer(texts)
        (folder / TOKENIZER_FILE).write_text(tokenizer.to_str(), "utf-8")
        ids, lengths = tokenise(tokenizer, texts)
        length = config.max_length
        if length == "auto":
            length = max(1, min(math.ceil(1.5 * np.quantile(lengths, 0.99)), MAX_AUTO_LENGTH))
        state: dict[str, Any] = {"kind": "text", "contextual": contextual, "width": source.width}
        state |= {"source": source.name, "revision": source.revision}
        if contextual:
            length = min(length, source.save_encoder(folder / CONTEXT_FOLDER))
            notes.append(f"token states: {source.name}, {source.width} wide")
        else:
            counts = np.bincount(ids, minlength=tokenizer.get_vocab_size())
            seen = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_TRAINED)]
            others = source.commonest(tokenizer, seen)
            kept = np.concatenate([seen, others[~np.isin(others, seen)][:MAX_FROZEN]])
            ours = np.full(len(counts), UNKNOWN, np.int32)
            ours[kept] = np.arange(len(kept)) + UNKNOWN + 1
            np.save(folder / IDS_FILE, ours)
            state |= {
                "trained_tokens": len(seen) + UNKNOWN + 1,
                "vocabulary": len(kept) + UNKNOWN + 1,
            }
            if source.name:
                found = _save_vectors(*source.vectors(tokenizer, kept), folder)
                state["coverage"] = float(counts[kept[found]].sum() / max(1, counts.sum()))
                notes.append(
                    f"vectors: {source.name}, {source.width} wide, "
                    f"covering {state['coverage']:.1%} of the training tokens"
                )
        notes.append(
            f"max_length {length} tokens cuts {np.mean(lengths > length):.1%} of the training texts"
        )
        return cls(state | {"shape": [length]}, folder)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str((self.folder / TOKENIZER_FILE).read_text("utf-8"))

    @cached_property
    def token_ids(self) -> np.ndarray:
        """Our id for each of the tokenizer's."""
        return np.load(self.folder / IDS_FILE)

    @cached_property
    def context(self) -> "ContextEncoder":
        from sweeplab.data.vectors.contextual import ContextEncoder

        return ContextEncoder(self.folder / CONTEXT_FOLDER, self.tokenizer)

    def source_tokens(self, inputs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The tokenizer's own ids end to end, cut to the maximum length, and each text's start."""
        ids, lengths = tokenise(self.tokenizer, joined(inputs))
        kept = np.minimum(lengths, self.state["shape"][0])
        if (kept < lengths).any():
            ids = ids[runs(lengths.cumsum() - lengths, kept)]
        return ids, np.append(0, kept.cumsum())

    def encode(self, inputs: pd.DataFrame, config: DataConfig) -> Arrays:
        ids, starts = self.source_tokens(inputs)
        if self.state["contextual"]:
            return self.context.encode(ids, starts)
        return {"x": self.token_ids[ids], "starts": starts}


def _save_vectors(vectors: np.ndarray, found: np.ndarray, folder: Path) -> np.ndarray:
    table = np.random.default_rng(0).standard_normal((len(found), vectors.shape[1]), np.float32)
    if len(vectors) > 1:
        vectors -= vectors.mean(0)
        table[found] = vectors / (vectors.std() or 1)
    table = np.pad(table * SPREAD, ((UNKNOWN + 1, 0), (0, 0)))
    np.save(folder / VECTORS_FILE, table.astype(np.float16))
    return found
