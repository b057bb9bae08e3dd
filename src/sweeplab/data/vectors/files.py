"""Vector files: word2vec (binary and text), GloVe and fastText's .vec, plain or compressed."""

import bz2
import gzip
import lzma
import math
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer, models

from sweeplab.data.encoders.tokens import split_words, tokenise
from sweeplab.data.vectors.base import UNKNOWN_TOKEN, Vectors
from sweeplab.errors import UsageError, listing
from sweeplab.storage import cached_folder, content_digest

FORMAT = 1
_COMMONEST, _MAX_WIDTH = 50_000, 4096
_CHINESE_WORD = re.compile("[\u3040-\u9fff]{2,}")


class FileVectors(Vectors):
    """The file is streamed once into the cache, as a word list and a float16 table."""

    def __init__(self, path: Path) -> None:
        self.name, self.revision = path.name, content_digest(path)
        self.folder = cached_folder(
            "vectors", f"{self.revision}-{FORMAT}", lambda out: _convert(path, out)
        )
        self.words = (self.folder / "words").read_bytes().decode().split("\n")[:-1]
        self.width = (self.folder / "table").stat().st_size // 2 // len(self.words)

    @cached_property
    def _rows(self) -> dict[str, int]:
        # Files list their commonest words first, so of several spellings the first is kept.
        return dict(zip(reversed(self.words), range(len(self.words) - 1, -1, -1), strict=True))

    def tokenizer(self, texts: pa.Array) -> Tokenizer:
        own = super().tokenizer(texts)
        words = [*sorted(own.get_vocab()), *self.words[:_COMMONEST]]
        chinese = (
            [word for word in self.words if _CHINESE_WORD.fullmatch(word)]
            if _has_chinese(own)
            else []
        )
        if not chinese:
            vocabulary = {word: index for index, word in enumerate(dict.fromkeys(words))}
            return split_words(Tokenizer(models.WordLevel(vocabulary, UNKNOWN_TOKEN)), False)
        everything = self._segmenter([*words, *chinese])
        used = [
            str(everything.id_to_token(index))
            for index in np.unique(tokenise(everything, texts)[0])
        ]
        return self._segmenter([*words, *used])

    def _segmenter(self, words: list[str]) -> Tokenizer:
        """Cuts unspaced text into the fewest known words, and among those the commonest."""
        distinct = dict.fromkeys([UNKNOWN_TOKEN, *words])
        scores = [(word, -100 - math.log(1 + self._rows.get(word, 1e9))) for word in distinct]
        return split_words(Tokenizer(models.Unigram(scores, unk_id=0)), True)

    def commonest(self, tokenizer: Tokenizer, seen: np.ndarray) -> np.ndarray:
        ids = (tokenizer.token_to_id(word) for word in dict.fromkeys(self.words[:_COMMONEST]))
        return np.fromiter(ids, np.int64)

    def vectors(self, tokenizer: Tokenizer, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.array(
            [self._rows.get(str(tokenizer.id_to_token(index)), -1) for index in ids.tolist()]
        )
        table = np.empty((np.count_nonzero(rows >= 0), self.width), np.float16)
        with (self.folder / "table").open("rb", buffering=0) as file:
            for row, vector in zip(rows[rows >= 0].tolist(), table, strict=True):
                file.seek(row * vector.nbytes)
                file.readinto(vector)
        return table.astype(np.float32), rows >= 0


def _has_chinese(tokenizer: Tokenizer) -> bool:
    return any("\u3040" <= word[0] <= "\u9fff" for word in tokenizer.get_vocab())


def _convert(path: Path, folder: Path) -> None:
    count = 0
    try:
        with (
            _open(path) as file,
            (folder / "words").open("wb") as words,
            (folder / "table").open("wb") as table,
        ):
            for raw, vector in _entries(file):
                # A word that is not UTF-8 keeps its row and matches nothing.
                word = unicodedata.normalize("NFKC", raw.decode(errors="replace")).lower()
                words.write((word or "\ufffd").encode() + b"\n")
                if not np.abs(vector).max() < 65_000:
                    raise ValueError("a value is not finite, or is too large")
                table.write(vector.astype(np.float16).tobytes())
                count += 1
        if not count:
            raise ValueError("it holds no vectors")
    except (
        ValueError,
        EOFError,
        gzip.BadGzipFile,
        zipfile.BadZipFile,
        lzma.LZMAError,
        zlib.error,
    ) as error:
        raise UsageError(
            f"embeddings.source={path} cannot be read at vector {count + 1}: {error}.\n"
            "Formats: word2vec binary or text, GloVe, and fastText's .vec (not its .bin)."
        ) from None


def _open(path: Path) -> Any:
    if path.suffix.lower() == ".zip":
        archive = zipfile.ZipFile(path)
        if len(names := archive.namelist()) != 1:
            raise ValueError(f"the archive holds {listing(names)}; unpack the one that you want")
        return archive.open(names[0])
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    return openers.get(path.suffix.lower(), open)(path, "rb")


def _entries(file: IO[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
    first = file.readline(200_000).removeprefix(b"\xef\xbb\xbf")
    counted = re.fullmatch(rb"(\d+) (\d+)\s*", first)
    width = int(counted[2]) if counted else len(first.split()) - 1
    if not 0 < width <= _MAX_WIDTH:
        raise ValueError(f"it does not start like a file of vectors 1 to {_MAX_WIDTH} wide")
    first = file.readline() if counted else first
    if re.fullmatch(rb"\S+(?:\s+[-+.\deE]+){%d}\s*" % width, first):
        for line in filter(bytes.strip, chain([first], file)):
            word, *values = line.rstrip().rsplit(None, width)  # some words hold spaces
            if len(values) != width:
                raise ValueError(f"it has {len(values)} values and not {width}")
            yield word, np.array(values, np.float32)
    elif counted:
        yield from _binary_entries(file, first, int(counted[1]), width)
    else:
        raise ValueError("its first line is not a word and its numbers")


def _binary_entries(
    file: IO[bytes], buffer: bytes, count: int, width: int
) -> Iterator[tuple[bytes, np.ndarray]]:
    start = 0
    for _ in range(count):
        if len(buffer) - start < 4 * width + 1024:
            buffer, start = buffer[start:] + file.read(1 << 20), 0
        space = buffer.find(b" ", start)
        if space < 0 or len(buffer) <= space + 4 * width:
            raise ValueError(f"the file ends before its {count:,} vectors")
        yield (
            buffer[start:space].replace(b"\n", b""),
            np.frombuffer(buffer, "<f4", width, space + 1),
        )
        start = space + 1 + 4 * width
