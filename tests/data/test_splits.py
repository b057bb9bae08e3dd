import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sweeplab.config.schema import DataConfig
from sweeplab.data.cells import TEXT
from sweeplab.data.rows import augmented
from sweeplab.data.splits import Splitter, fingerprints


def split_of(groups, targets, seed=0):
    splitter = Splitter(np.array(groups, np.uint64), np.array(targets), DataConfig(seed=seed))
    return splitter, splitter.split(np.full(len(groups), "train"))


@given(st.integers(0, 999), st.integers(60, 400), st.integers(2, 6))
def test_splits_and_folds_partition_the_rows_and_keep_twins_together(seed, rows, classes):
    random = np.random.default_rng(seed)
    groups, targets = random.integers(rows, size=rows), random.integers(classes, size=rows)
    splitter, split = split_of(groups, targets, seed)
    folds = splitter.folds(split, 4)
    pool = sorted([*split["train"], *split["val"]])
    assert sorted(np.concatenate([fold["test"] for fold in folds])) == pool
    for parts, expected in [(split, list(range(rows))), *((fold, pool) for fold in folds)]:
        assert sorted(np.concatenate(list(parts.values()))) == expected
        assert sum(len(set(groups[part])) for part in parts.values()) == len(set(groups[expected]))


def test_splits_are_stratified_and_keep_a_lone_class_in_training():
    targets = np.repeat([0, 1, 2], [800, 199, 1])
    split = split_of(range(1000), targets)[1]
    assert np.bincount(targets[split["val"]]).tolist() == [80, 20]
    assert np.bincount(targets[split["test"]]).tolist() == [80, 20]


def test_a_split_follows_the_seed_and_not_the_order_of_the_rows():
    groups = np.arange(300)
    shuffled = np.random.default_rng(0).permutation(groups)
    first, moved, reseeded = (
        set(rows[split_of(rows, rows % 3, seed)[1]["test"]])
        for rows, seed in ((groups, 0), (shuffled, 0), (groups, 1))
    )
    assert first == moved != reseeded


def test_texts_that_differ_in_case_or_spacing_are_twins():
    found = fingerprints(
        pd.DataFrame({"text": ["A  fine film", "a fine film ", "a dull film"]}, dtype=TEXT)
    )
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize(
    ("flip", "shift", "expected"),
    [(True, (0, 0), [[3, 2, 1], [6, 5, 4]]), (False, (1, -1), [[4, 4, 5], [4, 4, 5]])],
)
def test_flips_and_shifts(flip, shift, expected):
    x = torch.tensor([[[[1.0, 2, 3], [4, 5, 6]]]])
    assert augmented(x, np.array([flip]), np.array([shift])).tolist() == [[expected]]
