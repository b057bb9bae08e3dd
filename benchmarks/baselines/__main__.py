"""One baseline as a whole command. Prints its best validation accuracy as JSON."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import optuna
import pytorch_lightning as pl
import torch
from optuna.storages.journal import JournalFileBackend, JournalStorage
from pytorch_lightning.loggers import MLFlowLogger

from benchmarks.baselines.loaders import Loaders, image_loaders, text_loaders
from benchmarks.baselines.networks import Classifier, TextCNN, image_network

STORE = "sqlite:///baseline.db"


class Pruning(pl.Callback):
    def __init__(self, trial: optuna.Trial) -> None:
        self.trial = trial

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.trial.report(float(trainer.callback_metrics["val/accuracy"]), trainer.current_epoch)
        if self.trial.should_prune():
            raise optuna.TrialPruned


def fit(
    module: Classifier, loaders: Loaders, args: argparse.Namespace, *callbacks: pl.Callback
) -> float:
    pl.Trainer(
        max_epochs=args.epochs,
        accelerator=args.accelerator,
        devices=1,
        logger=MLFlowLogger("baseline", tracking_uri=STORE),
        enable_checkpointing=not module.expert,
        enable_progress_bar=not module.expert,
        num_sanity_val_steps=0,
        callbacks=list(callbacks),
    ).fit(module, *loaders)
    return module.best


def train(args: argparse.Namespace) -> float:
    if args.work != "textcnn":
        module = Classifier(image_network(args.work), 10, 1e-3, args.expert)
        return fit(module, image_loaders(args.folder), args)
    loaders, words = text_loaders(args.folder, args.expert)
    network = TextCNN(words, args.kernels, args.channels, 0.5, args.expert)
    return fit(Classifier(network, 2, 1e-3, args.expert), loaders, args)


def sweep(args: argparse.Namespace) -> float:
    study = optuna.create_study(
        storage=JournalStorage(JournalFileBackend("baseline.log")),
        study_name="baseline",
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=args.seed),
        pruner=optuna.pruners.MedianPruner() if args.expert else optuna.pruners.NopPruner(),
        load_if_exists=True,
    )
    loaders, words = text_loaders(args.folder, args.expert)

    def objective(trial: optuna.Trial) -> float:
        first = trial.suggest_int("smallest_kernel", 1, 4)
        channels = trial.suggest_int("channels", 50, 200, step=50)
        dropout = trial.suggest_float("dropout", 0.1, 0.6)
        lr = trial.suggest_float("lr", 3e-4, 3e-3, log=True)
        network = TextCNN(words, range(first, first + 3), channels, dropout, args.expert)
        return fit(Classifier(network, 2, lr, args.expert), loaders, args, Pruning(trial))

    helpers = []
    if args.expert:
        torch.set_num_threads(1)
    if args.expert and not args.helper:
        assert MLFlowLogger("baseline", tracking_uri=STORE).run_id  # one process makes the schema
        command = [sys.executable, "-m", __package__, *sys.argv[1:], "--helper", "--seed"]
        helpers = [
            subprocess.Popen([*command, str(args.seed + core)], stdout=subprocess.DEVNULL)
            for core in range(1, os.cpu_count() or 1)
        ]
    study.optimize(objective, callbacks=[optuna.study.MaxTrialsCallback(args.trials, None)])
    for helper in helpers:
        helper.wait()
    return study.best_value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["textcnn", "cnn", "dnn", "sweep"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--expert", action="store_true")
    parser.add_argument("--helper", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--accelerator", default="cpu")
    parser.add_argument("--kernels", type=int, nargs="+", default=(3, 4, 5))
    parser.add_argument("--channels", type=int, default=100)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    pl.seed_everything(args.seed)
    accuracy = sweep(args) if args.work == "sweep" else train(args)
    print("\n" + json.dumps({"metrics": {"val/accuracy": accuracy}}))


if __name__ == "__main__":
    main()
