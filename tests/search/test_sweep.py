import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import sweeplab
from sweeplab.config.locations import sweep_files
from sweeplab.storage import digest
from sweeplab.studies.leaderboard import ranked
from sweeplab.studies.study import Study, exclusive
from tests import samples
from tests.processes import all_runs, journal_events

pytestmark = pytest.mark.usefixtures("store", "inline")
UNCONFIRMED = "sweep.confirm.top=0"


def space(**dimensions):
    lines = "".join(f"    {key.replace('__', '.')}: {text}\n" for key, text in dimensions.items())
    Path("space.yaml").write_text(f"# @package _global_\nsweep:\n  space:\n{lines}")
    return "space.yaml"


def test_a_sweep_from_search_to_hand_over(cli, reviews, encoder, store):
    words = [
        *reviews,
        f"embeddings.source={encoder}",
        "sweep.trials=6",
        "sweep.confirm.top=2",
        "sweep.confirm.seeds=2",
        "tracking.tags.team=nlp",
    ]
    status, out, error = cli("sweep", *words, "--json")
    assert status == 0, error
    result = json.loads(out)
    study, searched = Study(Path(result["folder"])), all_runs(store, "search")
    assert sum(result["trials"].values()) == len(searched) == 6
    assert {run.data.params["model.embedding_mode"] for run in searched} == {
        "rand",
        "static",
        "non-static",
        "multichannel",
    }
    assert study.trainings()[0].params["model.channels"] == 200  # the default config goes first

    key = "val/accuracy"
    by_table = sorted(searched, key=lambda run: (-run.data.metrics[key], run.info.run_name))
    assert [run.info.run_name for run in by_table] == [trial.name for trial in ranked(study)]
    for run in searched:
        assert not [name for name in run.data.metrics if name.startswith("test/")]
        assert run.data.tags["mlflow.parentRunId"] == result["run_id"]
        assert run.data.tags["team"] == "nlp"
        assert run.data.tags["version.torch"] == torch.__version__
        assert int(run.data.params["model.kernel_sizes/max"]) == max(
            json.loads(run.data.params["model.kernel_sizes"])
        )
    confirmed = all_runs(store, "confirm")
    assert {run.data.params["seed"] for run in confirmed} == {"1", "2"}
    assert len(confirmed) == 2 * len(result["finalists"])
    assert result["finalists"][0]["mean"] == max(entry["mean"] for entry in result["finalists"])
    parent = store.get_run(result["run_id"])
    assert parent.data.metrics["test/accuracy"] == result["best"]["metrics"]["test/accuracy"]
    assert "Leaderboard" in parent.data.tags["mlflow.note.content"]
    assert parent.inputs.dataset_inputs[0].dataset.digest == study.header["data"]["digest"]
    assert {run.info.status for run in all_runs(store)} == {"FINISHED"}
    assert result["contenders"]["trivial"]["metrics"]["test/accuracy"] == 0.5
    assert result["contenders"]["linear"]["metrics"]["test/accuracy"] > 0.7
    assert len(list(study.folder.rglob("*.safetensors"))) == 1

    repeat = sweeplab.train(result["command"].split()[-1])
    torch.testing.assert_close(
        *(load_file(Path(m, "weights.safetensors")) for m in (repeat.model, result["model"])),
        atol=0,
        rtol=0,
    )

    starts = len(journal_events("start"))
    status, out, _ = cli("sweep", *words)
    assert (status, len(journal_events("start"))) == (0, starts)
    assert "Validation scores are optimistic" in out
    assert study.name in cli("status")[1]
    assert ranked(study)[0].name in cli("status", study.name)[1]
    study.report.unlink()
    assert cli("report")[0] == 0
    assert "Phrases that drive each class" in study.report.read_text()


@pytest.mark.parametrize("name", sorted(sweep_files().keys() - {"custom"}))
def test_every_shipped_sweep_runs(name, reviews, encoder):
    text = [*reviews, f"embeddings.source={encoder}"] if name in ("textcnn", "contextual") else []
    result = sweeplab.sweep(name, text, "sweep.trials=3", "trainer.max_epochs=1", UNCONFIRMED)
    assert list(result.trials.state) == ["complete"] * 3
    assert "unconfirmed" in result.report.read_text()


def test_a_sweep_adapts_to_the_data_and_task():
    samples.houses().to_csv("houses.csv", index=False)
    result = sweeplab.sweep(
        "data.path=houses.csv", "sweep.trials=3", "trainer.max_epochs=3", UNCONFIRMED
    )
    assert result.best.metrics["val/rmse"] == pytest.approx(result.trials["val/rmse"].min())
    assert "Residuals" in result.report.read_text()


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid", "gp"])
def test_a_small_space_is_used_up_without_repeats(cli, reviews, sampler):
    file = space(model__channels="range(2, 10, 2)", model__dropout="choice(0.1, 0.3, 0.5)")
    status, out, _ = cli(
        "sweep",
        file,
        *reviews,
        "trainer.max_epochs=1",
        "sweep.trials=20",
        f"sweep.sampler={sampler}",
        UNCONFIRMED,
    )
    points = [digest(record["params"]) for record in journal_events("start")]
    assert (status, len(points), len(set(points))) == (0, 12, 12)
    assert "every setting in the space has been tried" in out


def test_conditions_and_config_groups():
    lr = (
        '[{when: {optimizer: adam}, values: "interval(1e-4, 1e-3)"}, {when: {optimizer: sgd}, '
        'values: "interval(0.01, 0.1)"}]'
    )
    file = space(
        optimizer__lr=lr,
        optimizer="choice(adam, sgd)",
        optimizer__momentum="interval(0.5, 0.9)",
        model__kernel_size="choice(3, 5)",
    )
    trials = sweeplab.sweep(
        file, "model=dnn,cnn", "sweep.trials=8", "trainer.max_epochs=1", UNCONFIRMED
    ).trials
    assert set(trials.model) == {"dnn", "cnn"}
    assert set(trials.optimizer) == {"adam", "sgd"}
    assert ((trials.optimizer == "sgd") == (trials["optimizer.lr"] >= 0.01)).all()
    assert ((trials.optimizer == "sgd") == trials["optimizer.momentum"].notna()).all()
    assert ((trials.model == "cnn") == trials["model.kernel_size"].notna()).all()


def test_what_does_not_fit_or_is_over_the_limit_uses_no_trial(store):
    file = space(model__channels="choice([4], [6], [4,4,4,4], [900])")
    result = sweeplab.sweep(
        file,
        "model=cnn",
        "sweep.trials=4",
        "trainer.max_epochs=1",
        "sweep.limits.model/parameters=50000",
        UNCONFIRMED,
    )
    assert sorted(result.trials["model.channels"]) == [[4], [6]]
    assert len(all_runs(store, "search")) == 2


def test_shuffled_test_labels_change_neither_the_trials_nor_the_winner(reviews):
    found = []
    for seed in (0, 1):
        rows = samples.reviews(60, 7)
        rows.assign(label=rows.label.sample(frac=1, random_state=seed).to_numpy()).to_csv(
            "test.csv", index=False
        )
        found.append(
            sweeplab.sweep(
                reviews, "data.test_path=test.csv", "sweep.trials=10", "sweep.confirm.seeds=1"
            )
        )
    first, second = found
    assert first.study != second.study
    assert first.trials.drop(columns="seconds").equals(second.trials.drop(columns="seconds"))
    assert first.best.params == second.best.params


def test_extending_keeps_the_trials_and_counts_the_looks_at_the_test(cli, reviews, store):
    words = [*reviews, "sweep.confirm.top=1", "sweep.confirm.seeds=1", "sweep.name=mine"]
    first = sweeplab.sweep(words, "sweep.trials=2").trials
    with Path("outputs/mine/journal.jsonl").open("a") as journal:
        journal.write('{"event": "epo')  # torn by a kill
    assert "scored 2 times" in cli("sweep", *words, "sweep.trials=4")[1]
    trials = sweeplab.sweep(words, "sweep.trials=4").trials
    assert trials.head(2).equals(first)
    assert len(set(trials["optimizer.lr"])) == len(all_runs(store, "search")) == 4
    status, _, error = cli("sweep", *words, "data.batch_size=7")
    assert status == 2
    assert "data.batch_size: 50 → 7" in error
    with exclusive(Path("outputs/mine")):
        assert "Another process" in cli("sweep", *words)[2]


def test_a_change_of_data_or_code_is_another_study(cli):
    def name(*words):
        return json.loads(cli("sweep", *own, "--dry-run", "--json", *words)[1])["study"]

    own = samples.own_models()
    first = name()
    assert (
        name("sweep.trials=99", "sweep.workers=1", "tracking.experiment=x", "sweep.timeout=1h")
        == first
    )
    assert name("seed=1") != first
    Path("mine.py").write_text(samples.OWN_MODELS + "# changed")
    assert name() != first
    assert not Path("outputs").exists()


def test_folds_as_the_objective_refit_the_winner(reviews, store):
    result = sweeplab.sweep(reviews, "data.folds=2", "sweep.trials=2", "sweep.confirm.seeds=1")
    assert {"cv/accuracy", "cv/accuracy_std", "test/accuracy"} <= result.best.metrics.keys()
    assert any(run.info.run_name.endswith("refit") for run in all_runs(store, "confirm"))


def test_a_bad_trial_fails_alone_with_its_reason(cli, store):
    words = [
        space(model__fault="choice(none, raise, diverge, memory)"),
        *samples.own_models(),
        UNCONFIRMED,
    ]
    assert json.loads(cli("sweep", *words, "--json")[1])["trials"] == {
        "complete": 1,
        "pruned": 0,
        "failed": 3,
    }
    reasons = {
        run.data.params["model.fault"]: run.data.tags["sweeplab.reason"]
        for run in all_runs(store, "search")
        if run.info.status == "FAILED"
    }
    assert "the layer broke" in reasons["raise"]
    assert "loss is nan" in reasons["diverge"]
    assert "MemoryError" in reasons["memory"]


def test_when_the_first_trials_all_fail_the_sweep_stops_with_the_cause(cli):
    status, _, error = cli("sweep", *samples.own_models(), "model.fault=raise")
    assert (status, len(journal_events("start"))) == (1, 5)
    assert "the layer broke" in error.partition("error:")[2]


def test_the_timeout_cuts_the_search_and_still_hands_over(cli):
    status, out, _ = cli(
        "sweep",
        *samples.own_models(),
        "model.pause=0.05",
        "sweep.trials=9999",
        "sweep.timeout=12s",
        "--json",
    )
    result = json.loads(out)
    assert (status, result["ending"]) == (0, "timeout")
    assert Path(result["model"], "model.json").exists()
