import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from sweeplab.models import TextCNN
from sweeplab.spec import DataSpec

MODES = ["rand", "static", "non-static", "multichannel", "contextual"]
VECTORS = np.random.default_rng(0).normal(size=(14, 9)).astype(np.float16)
SPEC = DataSpec("text", "classification", (12,), ("a", "b", "c"), 0, 1, 14, 10, 9, VECTORS)

texts = st.lists(st.lists(st.integers(1, 13), max_size=12), min_size=1, max_size=5)
settings_ = st.fixed_dictionaries(
    {
        "kernel_sizes": st.lists(st.integers(1, 8), min_size=1, max_size=3),
        "channels": st.integers(1, 5),
        "embedding_mode": st.sampled_from(MODES),
        "pooling": st.sampled_from(["max", "mean", "k-max"]),
        "k": st.integers(1, 4),
        "activation": st.sampled_from(["relu", "gelu", "tanh", "sigmoid"]),
    }
)


def build(options):
    torch.manual_seed(0)
    model = TextCNN(SPEC, **options).double()
    model.convolution.bias.data.normal_()
    return model


def batch(rows, mode):
    longest = max(1, *map(len, rows))
    ids = torch.tensor([row + [0] * (longest - len(row)) for row in rows])
    return torch.from_numpy(VECTORS)[ids] * (ids > 0)[..., None] if mode == "contextual" else ids


@settings(max_examples=150)
@given(settings_, texts)
def test_packed_outputs_and_gradients_equal_the_dense_ones(options, rows):
    model, x = build(options), batch(rows, options["embedding_mode"])
    found = []
    for dense in (False, True):
        outputs = model(x, dense=dense)
        grads = torch.autograd.grad(outputs.sin().sum(), list(model.parameters()))
        found.append([outputs, *(grad.to_dense() for grad in grads)])
    torch.testing.assert_close(*found, atol=1e-6, rtol=1e-6)


@given(settings_, texts)
def test_a_text_does_not_depend_on_its_batch(options, rows):
    model, mode = build(options), options["embedding_mode"]
    alone = torch.cat([model(batch([row], mode)) for row in rows])
    torch.testing.assert_close(model(batch(rows, mode)), alone)


def test_at_real_sizes_it_equals_conv1d():
    spec = DataSpec("text", "classification", (30,), ("a", "b"), 0, 1, 500, 500, 300)
    torch.manual_seed(0)
    model, ids = TextCNN(spec, [3, 4, 5], 100, "rand"), torch.randint(2, 500, (50, 20))
    x = model.words.table.weight[ids].transpose(1, 2)
    filters = model.convolution.weight.split([3, 4, 5])
    pooled = [F.conv1d(x, f.permute(1, 2, 0), padding=len(f) - 1).relu().amax(2) for f in filters]
    torch.testing.assert_close(model(ids), model.output(torch.cat(pooled, 1)), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(
    ("pooling", "k", "expected"),
    [
        ("max", 1, [9]),
        ("mean", 1, [3.6]),
        ("k-max", 3, [5, 9, 3]),
        ("k-max", 6, [1, 5, 0, 9, 3, 0]),
    ],
)
def test_pooling_of_known_values(pooling, k, expected, dense):
    vectors = np.array([[0], [0], [1], [5], [-2], [9], [3]], np.float16)
    spec = DataSpec("text", "regression", (5,), (), 0, 1, 7, 7, 1, vectors)
    model = TextCNN(spec, [1], 1, "static", pooling, k)
    model.convolution.weight.data.fill_(1)
    x = torch.tensor([[2, 3, 4, 5, 6]])
    pooled = model.convolution(model.words(x) if dense else model.words.pack(x))
    assert pooled[0].tolist() == pytest.approx(expected)


@given(st.sampled_from(MODES[1:4]), texts)
def test_frozen_vectors_stay_unchanged(mode, rows):
    before, model = VECTORS.copy(), TextCNN(SPEC, [2], 4, mode, activation="tanh")
    model(batch([*rows, [2, 3]], mode)).sum().backward()
    torch.optim.SGD(model.parameters(), 1.0).step()
    assert (model.words.frozen.numpy() == before).all()
    if mode != "static":
        assert model.words.table.weight.grad.is_sparse
        assert not np.allclose(model.words.table.weight.detach(), before[:10])


def test_a_batch_shared_among_threads_equals_its_parts():
    torch.manual_seed(0)
    model, x = TextCNN(SPEC, [2, 3], 4, "static"), torch.randint(1, 14, (2001, 12))
    torch.testing.assert_close(model(x), torch.cat([model(part) for part in x.split(100)]))


def test_max_norm_limits_each_class_vector():
    model = TextCNN(SPEC, [1], 2, "rand", max_norm=3)
    model.output.weight.data = torch.tensor([[6.0, 8], [1, 1], [0, -5]])
    model.after_step()
    torch.testing.assert_close(
        model.output.weight.data, torch.tensor([[1.8, 2.4], [1, 1], [0, -3]])
    )
