"""What a study and its trainings look like in MLflow."""

import functools
import platform
import re
import subprocess
from importlib import metadata
from typing import Any

import sweeplab
from sweeplab.config.overrides import spelled
from sweeplab.config.schema import MODEL_FACTS, flattened
from sweeplab.studies.journal import Training
from sweeplab.studies.leaderboard import Table, leaderboard, result_tables
from sweeplab.studies.study import Study
from sweeplab.studies.verdict import caveats, verdict

# MLflow has no status for a pruned run; the tag `sweeplab.state` tells them from complete ones.
STATUS = {
    "running": "RUNNING",
    "complete": "FINISHED",
    "pruned": "FINISHED",
    "failed": "FAILED",
    "interrupted": "KILLED",
}
_LIBRARIES = (
    "torch",
    "pytorch-lightning",
    "torchmetrics",
    "hydra-core",
    "optuna",
    "mlflow",
    "datasets",
    "numba",
    "numpy",
    "tokenizers",
)


def key(name: str) -> str:
    return re.sub(r"[^\w\-. /]", "_", name)


def parameters(config: dict[str, Any], choices: dict[str, str]) -> dict[str, str]:
    """Under their Hydra names. A list of numbers also gives its count and maximum, to plot."""
    found = dict(choices)
    for name, value in flattened(config).items():
        if name.removeprefix("model.") in MODEL_FACTS:
            continue
        found[key(name)] = spelled(value)[:6000]
        if (
            name.startswith("model.")
            and isinstance(value, list)
            and all(type(v) in (int, float) for v in value)
        ):
            found |= {
                key(f"{name}/count"): str(len(value)),
                key(f"{name}/max"): str(max(value, default=0)),
            }
    return found


@functools.cache
def provenance() -> dict[str, str]:
    tags = {f"version.{name}": metadata.version(name) for name in _LIBRARIES}
    tags |= {"version.sweeplab": sweeplab.__version__, "version.python": platform.python_version()}
    try:
        git = subprocess.run(
            ["git", "rev-parse", "HEAD"], capture_output=True, text=True, timeout=5
        )
    except (OSError, subprocess.TimeoutExpired):
        return tags
    return tags if git.returncode else tags | {"mlflow.source.git.commit": git.stdout.strip()}


def layer_text(training: Training) -> str:
    columns = list(training.layers[0])
    rows = [columns, *([str(row[name]) for name in columns] for row in training.layers)]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows) + "\n"


def description(study: Study) -> str:
    finished = study.result and study.header["kind"] == "sweep"
    lines = [_escaped(line) for line in verdict(study) + caveats(study)] if finished else []
    tables = [leaderboard(study), *(result_tables(study) if finished else [])]
    return "\n\n".join([" ".join(lines), *map(_markdown, tables)]).strip()[:7900]


def _markdown(table: Table) -> str:
    rows = [list(map(_escaped, row)) for row in (table.columns, *table.rows)]
    rows.insert(1, ["---"] * len(table.columns))
    return f"**{table.title}**\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*|\[\]!])", r"\\\1", text).replace("&", "&amp;").replace("<", "&lt;")
