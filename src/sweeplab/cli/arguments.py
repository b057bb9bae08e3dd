"""The command line's grammar."""

import argparse
import textwrap
from pathlib import Path

import sweeplab
from sweeplab.config.locations import config_groups, sweep_files

_EXAMPLES = """examples:
  sweeplab sweep                                   a TextCNN sweep on embedded movie reviews
  sweeplab sweep data.path=reviews.csv             the same on your own file
  sweeplab train model=cnn optimizer.lr=0.003      one run
  sweeplab predict STUDY --text "a fine film"
"""


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    early = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    early.add_argument("--config-dir", "-cd", type=Path, action="append", default=[], nargs="?")
    parser = _parser([folder for folder in early.parse_known_args(argv)[0].config_dir if folder])
    # Overrides may stand on either side of an option.
    args, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(args, "words") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        args.words += rest
    return args


def _parser(config_dirs: list[Path]) -> argparse.ArgumentParser:
    raw = argparse.RawDescriptionHelpFormatter
    groups = _groups(config_dirs)
    parser = argparse.ArgumentParser(
        "sweeplab",
        description=sweeplab.__doc__,
        epilog=f"{_EXAMPLES}\n{groups}",
        formatter_class=raw,
    )
    parser.add_argument("--version", action="version", version=f"sweeplab {sweeplab.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, formatter_class=raw
        )
        sub.add_argument(
            "--json", action="store_true", help="print the result as one JSON document"
        )
        return sub

    train = command("train", "train one config, or with -m a grid", groups)
    train.add_argument(
        "words", nargs="*", metavar="FILE.yaml | OVERRIDE", help="a best.yaml; key=value"
    )
    train.add_argument(
        "-m", "--multirun", action="store_true", help="train every point of a=1,2 b=3,4"
    )
    sweep = command("sweep", "search, confirm the winner, and report", groups)
    sweep.add_argument(
        "words",
        nargs="*",
        metavar="NAME | FILE.yaml | OVERRIDE",
        help="key=value pins a key; key=a,b searches it",
    )
    sweep.add_argument(
        "--dry-run", action="store_true", help="show the space, the data and the workers"
    )
    for sub in (train, sweep):
        sub.add_argument(
            "--config-dir",
            "-cd",
            type=Path,
            action="append",
            default=[],
            metavar="DIR",
            help="your own config groups",
        )
        sub.add_argument("--cfg", "-c", choices=["job"], help="print the composed config and stop")
        sub.add_argument(
            "--resolve", action="store_true", help="with --cfg: fill in interpolations"
        )
    command("status", "list the studies, or show one's leaderboard").add_argument(
        "study", nargs="?"
    )
    command("report", "rebuild a sweep's HTML report").add_argument(
        "study", nargs="?", help="default: the latest"
    )
    predict = command("predict", "label texts or a file with a saved model")
    evaluate = command("evaluate", "score a saved model on a labelled file")
    for sub in (predict, evaluate):
        sub.add_argument(
            "model", help="a model folder, a study's name, or a runs:/ or models:/ URI"
        )
        sub.add_argument(
            "words",
            nargs="*",
            metavar="FILE",
            help="then data.encoding=, .separator=, .header=, .decimal= or .day_first=",
        )
        sub.add_argument("--allow-code", action="store_true", help="import a model's own class")
    predict.add_argument(
        "--text", nargs="+", action="extend", help="texts to label, in place of a file"
    )
    predict.add_argument(
        "--output", "-o", type=Path, metavar="FILE", help="a .csv or .jsonl file to write"
    )
    ui = commands.add_parser("ui", help="open the MLflow dashboard on the latest sweep")
    ui.add_argument("--port", type=int, default=5000)
    return parser


def _groups(config_dirs: list[Path]) -> str:
    lines = {
        f"{'+' * (name == 'experiment')}{name}=": options
        for name, options in config_groups(config_dirs).items()
    }
    lines["sweep NAME"] = sorted(sweep_files(config_dirs))
    rows = [
        textwrap.fill(
            ", ".join(options), 96, initial_indent=f"  {name:<14}", subsequent_indent=" " * 16
        )
        for name, options in lines.items()
    ]
    return "\n".join(["config groups (--cfg job shows every key):", *rows])
