"""The source with no vectors, which the pretrained ones extend."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer, models, trainers

from sweeplab.data.encoders.tokens import spaced_words, split_words
from sweeplab.errors import UsageError

UNKNOWN_TOKEN = "[UNK]"


class Vectors:
    name: str | None = None
    revision: str | None = None

    def __init__(self, width: int) -> None:
        self.width = width

    def tokenizer(self, texts: pa.Array) -> Tokenizer:
        """One that knows the words of the training texts."""
        tokenizer = split_words(Tokenizer(models.WordLevel(unk_token=UNKNOWN_TOKEN)), False)
        trainer = trainers.WordLevelTrainer(
            vocab_size=10**7, special_tokens=[UNKNOWN_TOKEN], show_progress=False
        )
        tokenizer.train_from_iterator(
            (" ".join(words) for words, _, _ in spaced_words(texts)), trainer
        )
        return tokenizer

    def commonest(self, tokenizer: Tokenizer, seen: np.ndarray) -> np.ndarray:
        """Ids of tokens that have a vector and may turn up in new texts, commonest first."""
        return np.empty(0, np.int64)

    def vectors(self, tokenizer: Tokenizer, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """float32 (found, width), and for each id whether it was found."""
        return np.empty((0, self.width), np.float32), np.zeros(len(ids), bool)

    def save_encoder(self, folder: Path) -> int:
        """Returns the most tokens that the encoder takes."""
        raise UsageError("model.embedding_mode=contextual needs a Hub model: use embeddings=auto.")
