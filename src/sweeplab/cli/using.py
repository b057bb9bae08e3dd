"""`sweeplab predict` and `sweeplab evaluate`."""

import json
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
import pydantic

from sweeplab.api.loading import load
from sweeplab.cli.printing import show, show_json, show_metrics
from sweeplab.config.schema import DataConfig, explain
from sweeplab.errors import UsageError
from sweeplab.inference.output import Parts, write_csv, write_json_lines
from sweeplab.storage import user_path
from sweeplab.terminal import say

_READING = ("encoding", "separator", "header", "decimal", "day_first", "name")
_WRITERS = {".csv": write_csv, ".jsonl": write_json_lines, ".ndjson": write_json_lines}


def predict(args: Namespace) -> None:
    file, reading = _file_and_reading(args.words)
    if bool(file) == bool(args.text):
        raise UsageError("Give either a FILE or --text.")
    if args.output and args.output.suffix.lower() not in _WRITERS:
        raise UsageError(f"--output {args.output} should end in .csv or .jsonl.")
    if (
        args.output
        and file
        and args.output.exists()
        and file.exists()
        and args.output.samefile(file)
    ):
        raise UsageError("--output would overwrite the input file.")
    model = load(args.model, args.allow_code)
    if file:
        parts: Parts = model.predict_file(file, **reading)
    elif model.spec.kind == "text":
        parts = [
            (
                pd.DataFrame({"text": args.text}, dtype="string[pyarrow]"),
                model.predict_values(args.text),
            )
        ]
    else:
        raise UsageError(f"--text is for text models, and this one reads {model.spec.kind} data.")
    if args.json:
        parts = _echoed(parts)
    if args.output:
        say(f"Wrote {_write(parts, args.output):,} rows to {args.output}.")
    elif args.json:
        for _ in parts:
            pass
    elif args.text or sys.stdout.isatty():
        _show(parts)
    else:
        write_csv(parts, sys.stdout.buffer, for_excel=False)


def evaluate(args: Namespace) -> None:
    file, reading = _file_and_reading(args.words)
    if not file:
        raise UsageError("Give the labelled FILE to score.")
    result = load(args.model, args.allow_code).evaluate(file, **reading)
    if args.json:
        show_json(result)
    else:
        show(f"{result['rows']:,} rows")
        show_metrics(result["metrics"])


def _file_and_reading(words: list[str]) -> tuple[Path | None, dict[str, Any]]:
    settings = [
        word.removeprefix("data.").partition("=")
        for word in words
        if word.startswith("data.") and "=" in word
    ]
    files = [user_path(word) for word in words if not (word.startswith("data.") and "=" in word)]
    reading = {key: value for key, _, value in settings}
    if len(files) > 1 or reading.keys() - {*_READING}:
        raise UsageError(
            f"Give one FILE, and any of {', '.join(f'data.{key}=' for key in _READING)}."
        )
    try:
        return next(iter(files), None), DataConfig.model_validate(reading).model_dump(
            include=set(reading)
        )
    except pydantic.ValidationError as error:
        raise UsageError(explain(error, reading, "data.")) from None


def _write(parts: Parts, output: Path) -> int:
    """Through a draft, so that a bad row leaves an existing file as it was."""
    output.parent.mkdir(parents=True, exist_ok=True)
    draft = output.with_name(f".{output.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            count = _WRITERS[output.suffix.lower()](parts, file)
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
    return count


def _echoed(parts: Parts) -> Parts:
    """Passes the parts on, and prints them as one JSON list."""
    opening = "["
    for rows, predictions in parts:
        sys.stdout.write(opening + json.dumps(predictions.records())[1:-1])
        opening = ",\n"
        yield rows, predictions
    print("[]" if opening == "[" else "]")


def _show(parts: Parts) -> None:
    for _, predictions in parts:
        for row in predictions.records():
            value = row.get("error", row["prediction"])
            show(
                f"{value}  {row['probabilities'][value]:.1%}"
                if row["probabilities"]
                else f"{value:.6g}"
            )
