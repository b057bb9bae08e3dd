import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sweep model.chanels=3", "Did you mean model.channels"),
        ("sweep model.chanels=3,4", "Did you mean model.channels"),
        ("train lr=0.1", "Did you mean optimizer.lr"),
        ("train optimizer.lr=abc", "optimizer.lr=abc should be a valid number"),
        ("train optimizer.lr=-1", "learning rate"),
        ("train optimizer.beta=1", "optimizer.beta is not a known key"),
        ("train model.channels=2.5", "model.channels=2.5"),
        ("train model.kernel_sizes=[]", "model.kernel_sizes"),
        ("train model.activation=rlu", "'relu'"),
        ("train trainer.max_epoch=1", "Did you mean max_epochs"),
        ("train trainer.num_nodes=2", "torchrun"),
        ("train data.batch_size=many", "data.batch_size=many"),
        ("train data.path=review.csv", "Did you mean reviews.csv"),
        ("train model=textcn", "Did you mean model=textcnn"),
        ("train model.dropout=0.1,0.2", "Add -m"),
        ("train loss=mse", "does not suit classification"),
        ("train loss.class_weights=[1,2,3]", "one number for each class"),
        ("train model.embedding_mode=static", "embeddings=none leaves only"),
        ("sweep model.dropout=interval(0.6,0.1)", "reversed"),
        ("sweep model.dropout=interval(0.5,1.5)", "model.dropout=1.5"),
        ("sweep model.channels=range(1,9,0)", "step above 0"),
        ("sweep optimizer.lr=tag(lg,interval(0.1,1))", "the only tag is log"),
        ("sweep sweep.metric=val/acuracy", "Did you mean val/accuracy"),
        ("sweep sweep.metric=test/accuracy", "test split"),
        ("sweep sweep.sampler=grid", "has an interval"),
        ("sweep sweep.timeout=soon", "such as 90s"),
        ("sweep seed=1,2", "cannot be searched"),
        ("sweep data.val_fraction=0.1,0.2", "cannot be searched"),
        ("sweep hydra/sweeper=optuna", "sweep.sampler"),
        ("sweep hydra/launcher=joblib", "sweep.workers"),
        ("sweep txtcnn", "Did you mean textcnn"),
        ("status nothing", "no study nothing"),
        ("predict nothing --text a", "not a model folder"),
    ],
)
def test_a_mistake_ends_with_status_2_before_any_training(
    cli, reviews, inline, store, words, message
):
    command, *rest = words.split()
    status, out, error = cli(command, *(reviews if command in ("train", "sweep") else []), *rest)
    assert (status, out) == (2, "")
    assert message in error
    assert "Traceback" not in error
    assert not list(Path().glob("outputs/*"))


def test_several_mistakes_come_in_one_message(cli, reviews):
    error = cli("sweep", *reviews, "model.dropout=interval(0.6,0.1)", "data.path=gone.csv")[2]
    assert "reversed" in error
    assert "gone.csv does not exist" in error


def test_help_lists_the_groups_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "sweeplab", "sweep", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "autoencoder, cnn, dnn, textcnn" in done.stdout
    assert "torch" not in done.stderr
