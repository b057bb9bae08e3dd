"""Real worker processes, alone and as two ranks over gloo."""

import json
import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch

from sweeplab.search.plan import Plan
from sweeplab.training.execute import execute
from sweeplab.training.jobs import Epoch, Fit, Seat
from sweeplab.workers.placement import Place
from sweeplab.workers.pool import LocalPool, Task
from tests import samples
from tests.processes import all_runs


def job_of(*overrides):
    plan = Plan(None, overrides, [Path("conf")] if Path("conf").exists() else [], False)
    return Fit(plan.config, plan.data, plan.goal, keep_above=-math.inf)


def run(pool, job, on_event=lambda event: False):
    outcomes = []
    tasks = [Task(job, outcomes.append, on_event)]
    pool.run(lambda: tasks.pop() if tasks else None)
    return outcomes[0]


@pytest.fixture(scope="module")
def two_ranks(shared):
    with closing(LocalPool([Place("cpu", 2, 1)])) as pool:
        yield pool


TEXT = ["model.word_dropout=0", "model.dropout=0", "model.channels=6"]
CASES = {
    **{
        mode: [*TEXT, f"model.embedding_mode={mode}"]
        for mode in ("rand", "static", "non-static", "multichannel", "contextual")
    },
    "clipped": [*TEXT, "trainer.gradient_clip_val=0.1", "model.pooling=mean", "optimizer=adadelta"],
    "dnn": ["model=dnn", "model.dropout=0", "model.hidden=[8]"],
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "rows", [102, 103]
)  # a last batch of 2 or 3, which two ranks share unevenly
def test_two_ranks_reach_the_weights_of_one_process(two_ranks, encoder, case, rows):
    samples.reviews(rows).to_csv("train.csv", index=False)
    samples.reviews(499, 1).to_csv("val.csv", index=False)
    files = [
        "data.path=train.csv",
        "data.val_path=val.csv",
        "data.test_fraction=0",
        "data.batch_size=25",
    ]
    job = job_of(
        *files,
        f"embeddings.source={encoder}",
        "trainer.max_epochs=2",
        "loss.class_weights=[1,3]",
        *CASES[case],
    )
    alone, shared = execute(job, Seat(), lambda event: False), run(two_ranks, job)
    assert shared.metrics == pytest.approx(alone.metrics, abs=2e-4), shared.reason
    torch.testing.assert_close(
        *(safetensors.torch.load(o.weights) for o in (alone, shared)), atol=2e-4, rtol=0
    )


@pytest.mark.parametrize("model", ["cnn", "autoencoder"])
def test_499_validation_rows_count_once_each(two_ranks, model):
    from sweeplab.inference.networks import restore_network
    from sweeplab.inference.scores import score, under
    from sweeplab.training.fit import predict_split

    samples.volumes("train.npz", (1, 24, 24), 67), samples.volumes("val.npz", (1, 24, 24), 499)
    job = job_of(
        f"model={model}",
        "data.path=train.npz",
        "data.val_path=val.npz",
        "model.channels=[2]",
        "trainer.max_epochs=1",
        "data.shift=1",
    )
    outcome, spec = run(two_ranks, job), job.data.spec
    assert (
        len(job.data.rows().in_batches(job.data.array("val"))) == 3
    )  # so the ranks' shares differ
    network = restore_network(job.config.model, spec, outcome.weights)
    expected = under("val", score(spec, *predict_split(network, job.data, "val")))
    assert {name: outcome.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_a_pruned_trial_and_a_killed_rank_are_each_followed_by_a_good_trial():
    good = job_of(*samples.own_models()[2:])
    dying = replace(
        good, config=job_of("model=net", "data=table", "model.fault=second_rank_dies").config
    )
    with closing(LocalPool([Place("cpu", 2, 1)])) as pool:
        group = pool.workers[0]
        states = [
            run(pool, good, lambda event: isinstance(event, Epoch)).state,
            run(pool, good).state,
        ]
        assert pool.workers == [group]  # the same processes
        states += [run(pool, dying).state, run(pool, good).state]
    assert states == ["pruned", "complete", "failed", "complete"]


def test_a_sweep_on_two_ranks_makes_one_run_a_trial(cli, reviews, store):
    status, out, _ = cli(
        "sweep",
        *reviews,
        "trainer.devices=2",
        "sweep.workers=1",
        "sweep.trials=3",
        "sweep.confirm.top=0",
        "--json",
    )
    assert (status, len(all_runs(store, "search")), len(all_runs(store))) == (0, 3, 4)
    assert json.loads(out)["trials"]["failed"] == 0


def test_a_trial_out_of_memory_on_a_shared_card_is_tried_again_alone():
    own = samples.own_models()[2:]
    jobs = [job_of(*own, "model.fault=gpu_memory_once"), *[job_of(*own, "model.pause=0.1")] * 2]
    states, company = [], []
    # The places name a card, which is all that the pool looks at; the work runs on the CPU.
    with closing(LocalPool([Place("cpu", 1, 1, (0,))] * 2)) as pool:

        def watch(event):
            if isinstance(event, Epoch):
                company.append(len(pool._busy))

        tasks = [
            Task(job, lambda o: states.append(o.state), watch if not n else lambda e: False)
            for n, job in enumerate(jobs)
        ]
        pool.run(lambda: tasks.pop(0) if tasks else None)
    assert Path("tried").exists()
    assert (states, company) == (["complete"] * 3, [1, 1, 1])
