"""python -m benchmarks [--data FOLDER] SUITE [CASE...]"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import accuracy, epochs, kills, samplers, scale, sweeps, wide
from benchmarks.measure import Bench, row

SUITES = {
    "quick": [
        epochs.textcnn,
        epochs.dnn,
        epochs.cnn,
        sweeps.sweep_alone,
        scale.predict,
        sweeps.gpu,
    ],
    "full": [
        *(
            sweeps.sweep_expert,
            sweeps.sweep_usual,
            sweeps.default,
            sweeps.workers,
            sweeps.events,
            sweeps.overhead,
        ),
        *(
            sweeps.slow_tracking,
            wide.paths,
            wide.beside_expert,
            scale.scale,
            scale.sharing,
            scale.vectors,
            scale.served,
            kills.kills,
        ),
    ],
    "accuracy": [
        *(accuracy.kim, accuracy.default_sweeps, accuracy.fasttext, accuracy.experiments),
        *(samplers.curves, samplers.samplers),
    ],
}


def main() -> None:
    cases = {case.__name__: case for suite in SUITES.values() for case in suite}
    parser = argparse.ArgumentParser(usage=__doc__, epilog=f"cases: {', '.join(cases)}")
    parser.add_argument("--data", type=Path, help="see docs/benchmarks.md; without it, the Hub")
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("cases", nargs="*", help="run only these")
    args = parser.parse_args()
    if unknown := set(args.cases) - cases.keys():
        parser.error(f"unknown cases: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SWEEPLAB_CACHE"] = str(Path(scratch, "cache"))
        bench = Bench(args.data and args.data.resolve(), Path(scratch))
        for case in [cases[name] for name in args.cases] or SUITES[args.suite]:
            print(case.__name__, flush=True)
            try:
                case(bench)
            except FileNotFoundError as error:
                row(f"not run: {error}")


if __name__ == "__main__":
    main()
