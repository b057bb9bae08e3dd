"""Tokenising many texts quickly."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

_PART = 50_000  # texts
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"


def joined(inputs: pd.DataFrame) -> pa.Array:
    columns = [pa.array(cells, pa.large_string()) for _, cells in inputs.items()]
    texts = compute.binary_join_element_wise(*columns, pa.scalar(" ", pa.large_string()))
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def spaced_words(texts: pa.Array) -> Iterator[tuple[list[str], np.ndarray, np.ndarray]]:
    """A part at a time: its distinct words, each word's index among them, and each text's start."""
    for start in range(0, len(texts), _PART):
        lists = compute.utf8_split_whitespace(texts[start : start + _PART])
        words = lists.flatten().dictionary_encode()
        yield words.dictionary.to_pylist(), words.indices.to_numpy(), lists.offsets.to_numpy()


def tokenise(tokenizer: Tokenizer, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """All token ids end to end, and each text's length.

    Tokenizers split at spaces first, so each distinct word needs tokenising only once.
    """
    all_ids, all_lengths = [], []
    for distinct, words, starts in spaced_words(texts):
        spaced = [
            f" {word}" if word else "" for word in distinct
        ]  # byte-level models keep the space
        pieces = [
            found.ids for found in tokenizer.encode_batch_fast(spaced, add_special_tokens=False)
        ]
        sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
        flat = np.fromiter(itertools.chain.from_iterable(pieces), np.int32, sizes.sum())
        all_ids.append(flat[runs((sizes.cumsum() - sizes)[words], sizes[words])])
        all_lengths.append(np.diff(np.append(0, sizes[words].cumsum())[starts]))
    return np.concatenate(all_ids), np.concatenate(all_lengths)


def runs(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """start, start + 1, …, start + size - 1 for each pair, end to end."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


def split_words(tokenizer: Tokenizer, whole_runs: bool) -> Tokenizer:
    """Lower-case words and single marks. Unspaced scripts come as characters, or as whole runs."""
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    letter = rf"[\w&&[^{UNSPACED}]]"
    clitics = rf"{letter}+?(?=n't\b)|n't\b|'{letter}{{1,2}}\b"  # do + n't, it + 's
    pattern = rf"[{UNSPACED}]{'+' if whole_runs else ''}|{clitics}|{letter}+|\S"
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    return tokenizer
