import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import sweeplab
from sweeplab.config.locations import BUNDLED, config_groups
from sweeplab.config.schema import SchedulerConfig
from sweeplab.inference.scores import score
from sweeplab.models import TextCNN
from sweeplab.search.plan import Plan
from sweeplab.spec import DataSpec
from sweeplab.training.optimizers import build_optimizer, build_schedule
from sweeplab.training.touched_rows import TouchedRows
from tests import samples
from tests.processes import all_runs

pytestmark = pytest.mark.usefixtures("store")


def weights_of(result):
    return load_file(result.model / "weights.safetensors")


def pairings():
    import yaml

    for file in sorted((BUNDLED / "conf/model").glob("*.yaml")):
        yield from ((file.stem, kind) for kind in yaml.safe_load(file.read_text())["reads"])


@pytest.mark.parametrize(("model", "kind"), list(pairings()))
def test_every_model_trains_saves_and_loads_on_every_kind_that_it_reads(model, kind, store):
    for name, seed in (("train", 0), ("test", 1)):
        (samples.houses if kind == "table" else samples.reviews)(seed=seed).to_csv(
            f"{name}.csv", index=False
        )
    files = {
        "image": lambda: (samples.photos("a"), samples.photos("b", 6)),
        "array": lambda: (samples.volumes("a.npz"), samples.volumes("b.npz", rows=9)),
    }
    train, test = files.get(kind, lambda: ("train.csv", "test.csv"))()
    result = sweeplab.train(
        f"model={model}",
        f"data.path={train}",
        f"data.test_path={test}",
        "embeddings=none",
        "trainer.max_epochs=3",
        "data.batch_size=16",
    )
    loaded = sweeplab.load(result.model)
    scores = loaded.evaluate(test)
    assert loaded.spec.kind == kind
    assert (
        scores["rows"]
        == result.rows["test"]
        == len([r for _, p in loaded.predict_file(Path(test)) for r in p.records()])
    )
    assert {f"test/{name}": value for name, value in scores["metrics"].items()} == pytest.approx(
        {k: v for k, v in result.metrics.items() if k.startswith("test/")}, rel=1e-4
    )
    losses = [m.value for m in store.get_metric_history(result.run_id, "train/loss")]
    assert losses[2] < losses[0]
    assert {"config.yaml", "layers.txt", "model"} <= {
        f.path for f in store.list_artifacts(result.run_id)
    }


@pytest.mark.parametrize("mode", ["static", "non-static", "multichannel", "contextual"])
def test_each_embedding_mode_learns_and_predicts_from_raw_text(mode, reviews, encoder):
    result = sweeplab.train(
        reviews,
        f"embeddings.source={encoder}",
        f"model.embedding_mode={mode}",
        "optimizer.lr=0.02",
        "trainer.max_epochs=8",
    )
    found = sweeplab.load(result.model).predict(
        ["the film is warm and funny", "a dull and slow story", ""]
    )
    assert [row["prediction"] for row in found[:2]] == ["good", "bad"]
    assert sum(found[2]["probabilities"].values()) == pytest.approx(1)


@pytest.mark.parametrize("optimizer", config_groups()["optimizer"])
def test_each_optimizer_learns_with_clipping_and_accumulation(optimizer, reviews):
    extras = [
        "trainer.gradient_clip_val=1",
        "trainer.accumulate_grad_batches=2",
        "data.batch_size=5",
    ]
    assert (
        sweeplab.train(reviews, f"optimizer={optimizer}", extras, "trainer.max_epochs=6").metrics[
            "val/accuracy"
        ]
        > 0.7
    )


@pytest.mark.parametrize("precision", ["bf16-mixed", "64-true"])
@pytest.mark.parametrize("model", ["model.pooling=max", "model.pooling=mean", "model=dnn"])
def test_other_precisions(reviews, precision, model):
    result = sweeplab.train(reviews, model, f"trainer.precision={precision}", "optimizer.lr=0.02")
    assert sweeplab.load(result.model).evaluate("reviews.csv")["metrics"]["accuracy"] > 0.75


def test_the_same_seed_gives_the_same_weights(reviews):
    first, again, other = (weights_of(sweeplab.train(reviews, seed=seed)) for seed in (0, 0, 1))
    torch.testing.assert_close(first, again, atol=0, rtol=0)
    assert not torch.equal(first["output.weight"], other["output.weight"])


@pytest.mark.parametrize("model", ["model.max_norm=0.1", "model=dnn"])
def test_bursts_give_the_weights_of_lightnings_own_steps(reviews, model):
    bursts, single = (
        weights_of(sweeplab.train(reviews, model, extra))
        for extra in ([], ["trainer.accumulate_grad_batches=1"])
    )
    torch.testing.assert_close(bursts, single, atol=0, rtol=0)


@pytest.mark.parametrize(("mode", "share"), [("rand", 1), ("non-static", 0.2)])
def test_only_pretrained_vectors_learn_more_slowly(mode, share):
    config = Plan(None, ["model=dnn", "optimizer.lr=1"], [], False).config
    spec = DataSpec("text", "regression", (5,), (), 0, 1, 7, 7, 3, np.ones((7, 3), np.float16))
    optimizer = build_optimizer(config, TextCNN(spec, [1], 2, mode, vector_lr=0.2))
    assert [group["lr"] for group in optimizer.param_groups] == [1, share]


def test_early_stopping_keeps_the_best_epoch(reviews, store):
    samples.reviews(100, 5).to_csv("val.csv", index=False)
    result = sweeplab.train(
        reviews,
        "data.val_path=val.csv",
        "trainer.max_epochs=60",
        "optimizer.lr=0.05",
        "scheduler=constant",
        "sweep.metric=val/loss",
        patience=2,
    )
    *curve, shown = (
        m.value
        for m in sorted(store.get_metric_history(result.run_id, "val/loss"), key=lambda m: m.step)
    )
    assert len(curve) == np.argmin(curve) + 3 < 60
    assert (
        shown
        == min(curve)
        == pytest.approx(
            sweeplab.load(result.model).evaluate("val.csv")["metrics"]["loss"], rel=1e-5
        )
    )


@pytest.mark.parametrize("loss", ["mse", "mae", "huber"])
def test_regression_is_reported_in_the_targets_units(loss):
    samples.houses().to_csv("houses.csv", index=False)
    result = sweeplab.train("data.path=houses.csv", f"loss={loss}")
    assert 1000 < result.metrics["test/rmse"] < 10_000
    found = sweeplab.load(result.model).predict([{"area": 100, "rooms": None, "town": "North"}])
    assert found[0]["prediction"] == pytest.approx(150_000, rel=0.12)


def test_class_weights_move_the_decision(reviews):
    texts = list(samples.reviews(50, 9).text)
    found = sweeplab.load(sweeplab.train(reviews, "loss.class_weights=[1,200]").model).predict(
        texts
    )
    assert {row["prediction"] for row in found} == {"good"}


def test_folds_score_each_row_once_with_a_spread(reviews, store):
    result = sweeplab.train(reviews, "data.folds=3", "data.test_fraction=0")
    assert result.rows["test"] == 0
    assert result.metrics["cv/accuracy"] > 0.6
    assert 0 < result.metrics["cv/loss_std"] < 0.2
    assert not [name for name in result.metrics if name.startswith("test/")]


def test_a_grid_trains_every_point(cli, reviews, inline, store):
    status, out, _ = cli("train", "-m", *reviews, "seed=0,1", "model.channels=4,8", "--json")
    runs = json.loads(out)["runs"]
    assert status == 0
    assert [tuple(run["params"].values()) for run in runs] == [(0, 4), (0, 8), (1, 4), (1, 8)]
    assert {run["run_id"] for run in runs} == {run.info.run_id for run in all_runs(store, "train")}


@pytest.mark.parametrize("model", ["net", "whole"])
def test_your_own_model_trains_and_loads_only_when_allowed(cli, model):
    status, out, error = cli(
        "train",
        *samples.own_models(),
        f"model={model}",
        "trainer.max_epochs=30",
        "optimizer.lr=0.02",
        "--json",
    )
    assert status == 0, error
    result = json.loads(out)
    assert result["metrics"]["val/accuracy"] > 0.8
    assert ("val/margin" in result["metrics"]) == (model == "whole")
    with pytest.raises(sweeplab.UsageError, match="allow-code"):
        sweeplab.load(result["model"])
    assert len(sweeplab.load(result["model"], allow_code=True).predict(np.ones((3, 13)))) == 3


def test_lightning_callbacks_see_our_metrics(reviews, store):
    stop = (
        "callbacks.stop={_target_:pytorch_lightning.callbacks.EarlyStopping, "
        "monitor:val/loss,stopping_threshold:9.0}"
    )
    result = sweeplab.train(reviews, stop)
    assert len(store.get_metric_history(result.run_id, "val/loss")) == 2  # one epoch, and the best


@pytest.mark.parametrize(
    "build",
    [
        torch.optim.Adam,
        lambda p: torch.optim.Adam(p, 0.1, (0.0, 0.9)),  # updated in place
        torch.optim.AdamW,
        torch.optim.Adadelta,
        lambda p: torch.optim.SGD(p, 0.1, 0.9),
    ],
)
def test_row_updates_equal_dense_ones_on_the_touched_rows(build):
    torch.manual_seed(0)
    sparse = torch.nn.Embedding(6, 3, sparse=True)
    dense, before = (
        torch.nn.Parameter(sparse.weight.detach()[[1, 4]]),
        sparse.weight.detach().clone(),
    )
    ours, theirs, rows = build(sparse.parameters()), build([dense]), TouchedRows()
    for _ in range(3):
        ours.zero_grad(), theirs.zero_grad()
        (sparse(torch.tensor([4, 1, 4])).sin().sum() + dense[[1, 0, 1]].sin().sum()).backward()
        rows.narrow(ours), ours.step(), rows.widen(ours), theirs.step()
    before[[1, 4]] = dense.detach()
    torch.testing.assert_close(sparse.weight.detach(), before)


def test_a_rare_row_moves_about_as_far_as_under_dense_adam():
    config, moved = Plan(None, ["model=dnn"], [], False).config, []
    for sparse in (True, False):
        table = torch.nn.Embedding.from_pretrained(torch.zeros(2, 1), freeze=False, sparse=sparse)
        optimizer, rows = build_optimizer(config, table), TouchedRows()
        for step in range(200):
            optimizer.zero_grad()
            table(torch.tensor([int(step == 100)])).sum().backward()
            rows.narrow(optimizer), optimizer.step(), rows.widen(optimizer)
        moved.append(table.weight[1].item())
    assert moved[0] == pytest.approx(moved[1], rel=0.1)


@pytest.mark.parametrize(
    ("name", "expected"), [("cosine", [1, 0.854, 0.5, 0.146]), ("one_cycle", [0.5, 1, 1, 0.5])]
)
def test_schedules(name, expected):
    schedule = build_schedule(
        SchedulerConfig(name=name, warmup=0.5), torch.optim.SGD([torch.zeros(1)], 1), 4
    )
    assert [schedule.lr_lambdas[0](step) for step in range(4)] == pytest.approx(expected, abs=1e-3)


def test_metrics_of_known_values():
    logits = torch.tensor([[2.0, 0], [1, 0], [0, 1], [3, 0]])
    found = score(
        DataSpec("table", "classification", (1,), ("a", "b")), logits, torch.tensor([0, 0, 1, 1])
    )
    assert [found[name] for name in ("accuracy", "macro_f1", "auroc")] == pytest.approx(
        [0.75, (0.8 + 2 / 3) / 2, 0.5]
    )
    found = score(
        DataSpec("table", "regression", (1,)), torch.tensor([13.0, 16]), torch.tensor([10.0, 20])
    )
    assert found == pytest.approx(
        {"loss": 12.5, "rmse": 12.5**0.5, "mae": 3.5, "r2": 0.5, "mean_bias": -0.5}
    )
