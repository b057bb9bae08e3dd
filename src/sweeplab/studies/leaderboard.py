"""Rankings and tables, shared by the terminal, the report and MLflow."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sweeplab.config.metrics import show_metric
from sweeplab.config.overrides import spelled
from sweeplab.studies.journal import ENDED, Training
from sweeplab.studies.study import Study


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]


def ranked(study: Study, stage: str = "search") -> list[Training]:
    """Those that have a score, best first; the earlier one wins a tie."""
    scored = [t for t in study.trainings(stage) if t.state in ENDED and study.goal.key in t.metrics]
    return sorted(scored, key=lambda training: -study.goal.merit(training.metrics[study.goal.key]))


def trial_counts(study: Study, stage: str = "search") -> dict[str, int]:
    counts = Counter(training.state for training in study.trainings(stage))
    return {state: counts[state] for state in ENDED}


def short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else spelled(value)


def short_keys(keys: list[str]) -> list[str]:
    ends = [key.rpartition(".")[2] for key in keys]
    return [end if ends.count(end) == 1 else key for key, end in zip(keys, ends, strict=True)]


def _settings(study: Study, params: dict[str, Any]) -> list[str]:
    return [short(params[key]) if key in params else "" for key in study.header["space"]]


def leaderboard(study: Study, most: int | None = 10) -> Table:
    stage = "search" if study.header["kind"] == "sweep" else "train"
    rows = [
        [
            training.name,
            study.goal.show(training.metrics[study.goal.key]),
            training.state,
            *_settings(study, training.params),
        ]
        for training in ranked(study, stage)[:most]
    ]
    counts = ", ".join(f"{n} {state}" for state, n in trial_counts(study, stage).items() if n)
    columns = ["trial", study.goal.key, "state", *short_keys(list(study.header["space"]))]
    return Table(f"Leaderboard ({counts or 'no trial has ended'})", columns, rows)


def result_tables(study: Study) -> list[Table]:
    """The confirmation, where there was one, and the final comparison."""
    result, goal, tables = study.result or {}, study.goal, []
    if finalists := result.get("finalists"):
        rows = [
            [
                entry["name"],
                f"{goal.show(entry['mean'])} ± {goal.show(entry['spread'])}",
                *_settings(study, entry["params"]),
            ]
            for entry in finalists
        ]
        columns = ["trial", f"{goal.key}, mean ± sd", *short_keys(list(study.header["space"]))]
        tables.append(
            Table(f"Confirmation on {len(finalists[0]['scores'])} fresh seeds", columns, rows)
        )
    if "contenders" in result:
        name, rows = result["metric"], []
        for role, entry in result["contenders"].items():
            rows.append([entry["name"], show_metric(name, entry["metrics"][f"val/{name}"])])
            if "interval" in entry:
                lead = "" if role == "winner" else lead_of(result, role)
                rows[-1] += [test_score(result, role), lead]
        columns = ["model", f"val/{name}", f"test/{name} (95% interval)", "winner minus this"]
        tables.append(Table("Comparison", columns[: len(rows[0])], rows))
    return tables


def _with_interval(name: str, value: float, interval: list[float], signed: bool) -> str:
    middle, low, high = (show_metric(name, number, signed) for number in (value, *interval))
    return f"{middle} ({low} to {high})"


def test_score(result: dict[str, Any], role: str) -> str:
    entry, name = result["contenders"][role], result["metric"]
    return _with_interval(name, entry["metrics"][f"test/{name}"], entry["interval"], False)


def lead_of(result: dict[str, Any], role: str) -> str:
    name, contenders = result["metric"], result["contenders"]
    ours, theirs = (contenders[who]["metrics"][f"test/{name}"] for who in ("winner", role))
    return _with_interval(name, ours - theirs, contenders[role]["lead"], True)
