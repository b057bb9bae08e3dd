import pytest
import torch

import sweeplab
from sweeplab.config.locations import config_groups
from sweeplab.models import TextCNN
from tests import samples
from tests.models.test_textcnn import MODES, SPEC, batch
from tests.processes import all_runs

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.usefixtures("store"),
]
GPU = "trainer.accelerator=gpu"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("pooling", ["max", "mean", "k-max"])
def test_the_card_gives_the_cpus_outputs(mode, pooling):
    model, x = TextCNN(SPEC, [1, 3], 4, mode, pooling).double(), batch([[2, 3, 12], [], [5]], mode)
    expected = model(x)
    torch.testing.assert_close(model.cuda()(x.cuda()).cpu(), expected)


@pytest.mark.parametrize("model", config_groups()["model"])
@pytest.mark.parametrize("precision", ["32-true", "16-mixed", "bf16-mixed"])
def test_every_model_learns_in_every_precision(model, precision, store):
    result = sweeplab.train(
        GPU,
        f"model={model}",
        "embeddings=none",
        f"trainer.precision={precision}",
        "trainer.gradient_clip_val=5",
        "trainer.max_epochs=3",
    )
    losses = [metric.value for metric in store.get_metric_history(result.run_id, "train/loss")]
    assert losses[2] < losses[0]


def test_a_sweep_shares_a_card_and_its_model_runs_on_a_cpu(reviews, encoder, store):
    samples.reviews(100, 1).to_csv("test.csv", index=False)
    result = sweeplab.sweep(
        reviews, GPU, f"embeddings.source={encoder}", "data.test_path=test.csv", "sweep.trials=8"
    )
    assert len(all_runs(store, "search")) == 8
    assert "failed" not in set(result.trials.state)
    assert (
        sweeplab.load(result.model).evaluate("test.csv")["metrics"]["accuracy"]
        == result.best.metrics["test/accuracy"]
    )


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_cards_match_one(reviews):
    words = [*reviews, GPU, "model.dropout=0", "model.word_dropout=0"]
    one, two = (sweeplab.train(words, f"trainer.devices={n}").metrics["val/loss"] for n in (1, 2))
    assert one == pytest.approx(two, rel=1e-2)
