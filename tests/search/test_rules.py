import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeplab.config.metrics import Goal
from sweeplab.search.edges import widened
from sweeplab.search.pruning import Pruning
from sweeplab.search.ranges import Numbers, read_range
from sweeplab.studies.journal import Training
from sweeplab.studies.verdict import _compared


@given(st.integers(-20, 20), st.integers(1, 30), st.integers(1, 7))
def test_a_range_holds_what_pythons_range_does(start, length, step):
    found = read_range("a", f"range({start},{start + length},{step})")
    assert list(map(found.at, range(found.count))) == list(range(start, start + length, step))
    assert read_range("a", str(found)) == found
    assert found.holds(found.draw(random.Random(0)))


def test_intervals_are_floats_unless_cast():
    assert read_range("a", "interval(1,8)").step is None
    assert read_range("a", "int(interval(1,8))") == Numbers(1, 8, 1)
    assert read_range("a", "range(0.1,0.4,0.1)") == Numbers(0.1, 0.3, 0.1)
    assert read_range("a", "choice(0,false,0)").values == (0, False)


@pytest.mark.parametrize("pruner", ["halving", "median", "hyperband"])
def test_a_slow_starting_mode_is_judged_among_its_own(pruner):
    def trial(id, mode, curve):
        epochs = {n: {"metrics": {"val/accuracy": value}} for n, value in enumerate(curve)}
        params = {"model.embedding_mode": mode}
        return Training(
            id, "search", "", params, {}, {}, 0, [], "complete", epochs, {"val/accuracy": curve[-1]}
        )

    earlier = [trial(n, "static", [0.8] * 6) for n in range(20)]
    pruning = Pruning(pruner, Goal("accuracy", True), 6, earlier)

    def pruned(id, mode):
        return any(
            pruning.should_stop(id, {"model.embedding_mode": mode}, step, 0.6) for step in range(5)
        )

    assert (pruned(30, "rand"), pruned(31, "static")) == (False, True)


@pytest.mark.parametrize(("epochs", "stopped_after"), [(5, 1), (10, 2), (30, 6)])
def test_halving_waits_for_a_fifth_of_the_epochs(epochs, stopped_after):
    pruning = Pruning("halving", Goal("accuracy", True), epochs, [])
    assert not any(pruning.should_stop(0, {}, step, 0.9) for step in range(epochs))
    stops = [pruning.should_stop(1, {}, step, 0.5) for step in range(stopped_after)]
    assert stops == [False] * (stopped_after - 1) + [True]


@pytest.mark.parametrize(
    ("text", "best", "expected"),
    [
        ("range(50,301,50)", 300, "range(50, 451, 50)"),
        ("range(50,301,50)", 150, "None"),
        ("tag(log,interval(0.001,0.01))", 0.00101, "tag(log, interval(0.00025, 0.01))"),
        ("interval(0.1,0.7)", 0.69, "interval(0.1, 0.85)"),
        ("interval(0,0.5)", 0.0, "None"),
        ("choice(3,5)", 5, "choice(3, 5, 7)"),
    ],
)
def test_a_best_value_at_the_edge_widens_its_range(text, best, expected):
    assert str(widened(read_range("a", text), best)) == expected


@pytest.mark.parametrize(
    ("lead", "higher_wins", "words"),
    [
        ([0.01, 0.03], True, "beats"),
        ([-0.01, 0.03], True, "cannot be told apart"),
        ([1, 3], False, "worse"),
        ([-3, -1], False, "beats"),
    ],
)
def test_the_verdict_follows_the_interval(lead, higher_wins, words):
    assert words in _compared({"name": "default config", "lead": lead}, higher_wins)


def test_the_linear_baseline_reads_unspaced_text_by_characters():
    import pandas as pd

    from sweeplab.search.plan import Plan
    from sweeplab.training.baselines import _tfidf

    texts = [f"这家店的味道{'很好' if n % 2 else '太差'}{chr(0x4E00 + n)}" for n in range(40)]
    pd.DataFrame({"text": texts, "label": [0, 1] * 20}).to_csv("rows.csv", index=False)
    data = Plan(None, ["data.path=rows.csv", "embeddings=none"], [], False).data
    features = _tfidf(data, {"train": data.array("train")})["train"]
    assert features.power(2).sum(1) == pytest.approx(1)  # one block, with no clause-long "words"


def test_the_bootstrap_is_paired():
    import torch

    from sweeplab.spec import DataSpec
    from sweeplab.training.assess import bootstrap

    logits = torch.eye(2)[(torch.arange(400) < 320).long()]
    spec = DataSpec("table", "classification", (1,), ("a", "b"))
    found = bootstrap(spec, "accuracy", {"winner": logits, "twin": logits}, torch.ones(400).long())
    assert found["winner"]["interval"] == pytest.approx([0.8 - 0.0392, 0.8 + 0.0392], abs=0.006)
    assert found["twin"]["lead"] == [0, 0]
