"""Results on stdout."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from sweeplab.config.metrics import show_metric
from sweeplab.studies.leaderboard import Table, leaderboard, result_tables
from sweeplab.studies.study import Study
from sweeplab.studies.verdict import caveats, verdict
from sweeplab.terminal import printable


def show(*lines: str) -> None:
    print(printable("\n".join(lines)))


def show_json(document: Any) -> None:
    print(json.dumps(document, default=str, indent=1))


def show_table(table: Table) -> None:
    rows = [
        [printable(" ".join(cell.split())) for cell in row] for row in (table.columns, *table.rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in rows
    ]
    show(table.title, *(f"  {line}".rstrip() for line in lines), "")


def show_metrics(metrics: dict[str, float]) -> None:
    names: Iterable[str] = dict.fromkeys(
        key.rpartition("/")[2]
        for key in metrics
        if not key.startswith("model/") and not key.endswith("_std")
    )
    splits = [
        split
        for split in ("train/", "val/", "cv/", "test/", "")
        if any(f"{split}{name}" in metrics for name in names)
    ]

    def cell(key: str) -> str:
        spread = f" ± {show_metric(key, metrics[f'{key}_std'])}" if f"{key}_std" in metrics else ""
        return show_metric(key, metrics[key]) + spread if key in metrics else ""

    rows = [[name, *(cell(f"{split}{name}") for split in splits)] for name in names]
    title = "Scores"
    if "model/best_epoch" in metrics:
        title += (
            f" at epoch {metrics['model/best_epoch']:.0f}, with "
            f"{metrics['model/parameters']:,.0f} parameters"
        )
    show_table(Table(title, ["", *(split.rstrip("/") for split in splits)], rows))


def show_study(study: Study, finished: bool) -> None:
    show_table(leaderboard(study))
    if finished and study.result and study.header["kind"] == "sweep":
        for table in result_tables(study):
            show_table(table)
        show(*verdict(study), *caveats(study), "")
        show(
            f"study:   {study.name}",
            f"model:   {near(study.model)}",
            f"report:  {near(study.report)}",
            f"repeat:  {study.result['command']}",
        )


def near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
