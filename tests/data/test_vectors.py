import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from sweeplab import UsageError
from sweeplab.config.schema import DataConfig
from sweeplab.data.cells import TEXT
from sweeplab.data.encoders.base import load_encoder
from sweeplab.data.encoders.tokens import tokenise
from sweeplab.data.vectors import choose
from sweeplab.data.vectors.files import FileVectors
from sweeplab.search.plan import Plan
from sweeplab.spec import UNKNOWN
from tests import samples

TABLE = {b"Warm": [1.0, 2.5], b"caf\xe9": [9.0, 9.0], b"dull": [-3.0, 0.5], b"warm": [7.0, 7.0]}
GLOVE = b"".join(word + b" %g %g\n" % tuple(vector) for word, vector in TABLE.items())
BINARY = b"4 2\n" + b"".join(w + b" " + np.float32(v).tobytes() + b"\n" for w, v in TABLE.items())
FILES = {
    "glove.txt": GLOVE,
    "fasttext.vec": b"4 2\n" + GLOVE.replace(b"\n", b" \r\n"),
    "word2vec.bin": BINARY,
    "word2vec.bin.gz": gzip.compress(BINARY),
}


@pytest.mark.parametrize("name", FILES)
def test_vector_files(name):
    Path(name).write_bytes(FILES[name])
    source = FileVectors(Path(name))
    tokenizer = source.tokenizer(pa.array(["Dull, warm"]))
    vectors, found = source.vectors(tokenizer, np.array(tokenizer.encode("Dull, warm").ids))
    assert (vectors.tolist(), found.tolist()) == ([[-3, 0.5], [1, 2.5]], [True, False, True])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"\.vec"),
        (BINARY[:-6], "ends before"),
        (GLOVE + b"odd 1\n", "vector 5"),
    ],
)
def test_a_bad_vector_file_is_refused(content, message):
    Path("bad.bin").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        FileVectors(Path("bad.bin"))


def test_a_chinese_word_file_is_matched_word_by_word():
    Path("zh.vec").write_text(
        "".join(f"{w} 1 {n}\n" for n, w in enumerate(["味道", "很", "不错", "送餐", "道很"])),
        "utf-8",
    )
    tokenizer = FileVectors(Path("zh.vec")).tokenizer(pa.array(["味道很不错，ok啊"]))
    assert tokenizer.encode("味道很不错，ok啊送餐").tokens == [
        "味道",
        "很",
        "不错",
        ",",
        "ok",
        "啊",
        "送餐",
    ]


def test_auto_picks_vectors_by_script():
    assert choose.model_for(pa.array(["味道很好 OK"])) == choose.MULTILINGUAL
    assert choose.model_for(pa.array(["a fine film"])) == choose.ENGLISH


@given(
    st.lists(
        st.lists(st.sampled_from(["warmly", "Dull.", " ", "\n", "好", "film"])).map("".join),
        min_size=1,
    )
)
def test_tokenising_distinct_words_equals_tokenising_texts(encoder, texts):
    tokenizer = Tokenizer.from_file(str(encoder / "tokenizer.json"))
    ids, lengths = tokenise(tokenizer, pa.array(texts, pa.large_string()))
    expected = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    assert [part.tolist() for part in np.split(ids, lengths.cumsum()[:-1])] == expected


def test_the_vocabulary_comes_from_training_rows_and_unseen_tokens_stay_frozen(encoder):
    samples.reviews().to_csv("train.csv", index=False)
    samples.reviews(20).assign(text="superb").to_csv("val.csv", index=False)
    data = Plan(
        None,
        [
            "data.path=train.csv",
            "data.val_path=val.csv",
            f"embeddings.source={encoder}",
            "data.max_length=7",
        ],
        [],
        False,
    ).data
    ids = load_encoder(data.encoder).encode(
        pd.DataFrame({"t": ["warm superb"]}, dtype=TEXT), DataConfig()
    )["x"]
    assert UNKNOWN < ids[0] < data.spec.trained_tokens <= ids[1]
    lengths = pd.Series(data.texts(data.array("train"))).str.split().str.len()
    assert f"cuts {(lengths > 7).mean():.1%}" in " ".join(data.meta["notes"])
    assert np.diff(data.array("starts")).max() == 7


@pytest.mark.parametrize(
    ("override", "way_out"),
    [("embeddings.source=some/model", "embeddings=none"), ("data=ag_news", "data.path")],
)
def test_an_unreachable_hub_names_the_ways_out(cli, override, way_out):
    status, _, error = cli("train", override)
    assert status == 2
    assert way_out in error
    assert "HF_ENDPOINT" in error
