"""The one look at the test split: the winner beside the default config and the baselines."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sweeplab.inference.networks import restore_network
from sweeplab.inference.scores import has_metric, score, under
from sweeplab.spec import DataSpec
from sweeplab.training.fit import predict_split
from sweeplab.training.insights import insights
from sweeplab.training.jobs import Assess

RESAMPLES = 1000


def assess(job: Assess) -> dict[str, Any]:
    data, spec = job.winner.data, job.winner.data.spec
    splits = [split for split in ("val", "test") if len(data.array(split))]
    truth = {split: torch.from_numpy(data.array("y")[data.array(split)]) for split in splits}
    predicted: dict[str, dict[str, Tensor]] = {}
    contenders: dict[str, dict[str, Any]] = {}
    for role, entry in (("winner", job.winner), ("default", job.default)):
        if entry:
            network = restore_network(entry.config.model, entry.data.spec, entry.weights)
            predicted[role] = {
                split: predict_split(network, entry.data, split)[0] for split in splits
            }
            contenders[role] = {"name": "default config" if role == "default" else role}
            if role == "winner":
                found = insights(network, data, predicted[role]["val"], truth["val"])
    for role in ("linear", "trivial"):
        if baseline := job.baselines.get(role):
            predicted[role] = {
                split: torch.tensor(baseline["predicted"][split]) for split in splits
            }
            contenders[role] = {"name": baseline["name"]}
    for role, by_split in predicted.items():
        scores = [under(split, score(spec, by_split[split], truth[split])) for split in splits]
        contenders[role]["metrics"] = {key: value for part in scores for key, value in part.items()}
    name = job.goal.name if has_metric(spec, job.goal.name) else "loss"
    if "test" in splits:
        on_test = {role: by_split["test"] for role, by_split in predicted.items()}
        for role, intervals in bootstrap(spec, name, on_test, truth["test"]).items():
            contenders[role] |= intervals
    return {"metric": name, "contenders": contenders, "insights": found}


def bootstrap(
    spec: DataSpec, name: str, predicted: dict[str, Tensor], truth: Tensor
) -> dict[str, Any]:
    """95% intervals of each score and of the winner's lead. All see the same resampled rows."""
    random = np.random.default_rng(0)
    draws: dict[str, list[float]] = {role: [] for role in predicted}
    for _ in range(RESAMPLES if len(truth) * spec.outputs < 200_000 else RESAMPLES // 5):
        rows = torch.from_numpy(random.integers(len(truth), size=len(truth)))
        targets = truth[rows]
        for role, values in predicted.items():
            draws[role].append(score(spec, values.index_select(0, rows), targets, [name])[name])

    def interval(values: np.ndarray) -> list[float]:
        return np.quantile(values, (0.025, 0.975)).tolist()

    return {
        role: {
            "interval": interval(np.array(values)),
            "lead": interval(np.subtract(draws["winner"], values)),
        }
        for role, values in draws.items()
    }
