"""Bytes to text."""

import codecs
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from sweeplab.errors import UsageError


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    if encoding == "auto":
        with path.open("rb") as file:
            # ASCII lines say nothing about the encoding, and a file's first accent may come late.
            telling = itertools.islice((line for line in file if not line.isascii()), 2000)
            sample = b"".join([*itertools.islice(file, 20), *telling])
        era = chardet.EncodingEra.MODERN_WEB
        found = chardet.detect(
            sample, encoding_era=era, max_bytes=len(sample) + 1, prefer_superset=True
        )
        if not (encoding := found["encoding"] or ""):
            raise UsageError(f"{path} is not a text file, nor another format that sweeplab reads.")
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise UsageError(f"data.encoding={encoding} is not a known encoding.") from None
    try:
        with path.open(encoding="utf-8-sig" if name == "utf-8" else name) as text:
            yield text
    except UnicodeError as error:
        raise UsageError(
            f"{path} cannot be read as {encoding}: {error}.\n"
            "Name its encoding, such as data.encoding=gb18030, or save it as UTF-8."
        ) from None
