import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from sweeplab.models import TextCNN, byte_matmul
from sweeplab.spec import DataSpec

MODES = ["rand", "static", "non-static", "multichannel", "contextual"]
VECTORS = np.random.default_rng(0).normal(size=(14, 9)).astype(np.float16)
SPEC = DataSpec("text", "classification", (12,), ("a", "b", "c"), 0, 1, 14, 10, 9, VECTORS)

texts = st.lists(st.lists(st.integers(1, 13), max_size=12), min_size=1, max_size=5)
settings_ = st.fixed_dictionaries(
    {
        "kernel_sizes": st.lists(st.integers(1, 8), min_size=1, max_size=3),
        "channels": st.sampled_from([1, 2, 5, 64, 65]),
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


def real_sized(**options):
    spec = DataSpec("text", "classification", (30,), ("a", "b"), 0, 1, 500, 500, 300)
    torch.manual_seed(0)
    ids = torch.randint(2, 500, (50, 20)) * (torch.arange(20) < torch.randint(21, (50, 1)))
    return TextCNN(spec, [3, 4, 5], 100, "rand", **options), ids


def outputs_and_gradients(model, x):
    outputs = model(x)
    grads = torch.autograd.grad(outputs.sin().sum(), list(model.parameters()))
    return [outputs, *(grad.to_dense() for grad in grads)]


@pytest.mark.parametrize("int8", [False, True])
def test_threads_do_not_change_the_result(int8):
    before, found = torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        found.append(outputs_and_gradients(*real_sized(int8=int8, pooling="k-max")))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    torch.testing.assert_close(*found)


def test_the_8_bit_product_is_close_in_training_and_unused_in_scoring(monkeypatch):
    monkeypatch.setattr(byte_matmul, "_NATIVE", True)  # elsewhere it is slow, but the same
    (exact, x), (rough, _) = real_sized(), real_sized(int8=True)
    pairs = zip(outputs_and_gradients(exact, x), outputs_and_gradients(rough, x), strict=True)
    errors = [float((a - b).detach().norm() / a.detach().norm()) for a, b in pairs]
    assert 0 < errors[0] < 0.02
    assert max(errors) < 0.2  # a near tie between windows moves a filter's whole gradient
    torch.testing.assert_close(rough(x[:7]), rough(x)[:7])
    assert torch.equal(exact.eval()(x), rough.eval()(x))


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
def test_the_8_bit_product_does_not_hide_a_diverged_weight(monkeypatch, bad):
    monkeypatch.setattr(byte_matmul, "_NATIVE", True)
    model, x = real_sized(int8=True)
    model.convolution.weight.data[4, 7, 9] = bad
    assert not model(x).isfinite().all()


def test_max_norm_limits_each_class_vector():
    model = TextCNN(SPEC, [1], 2, "rand", max_norm=3)
    model.output.weight.data = torch.tensor([[6.0, 8], [1, 1], [0, -5]])
    model.after_step()
    torch.testing.assert_close(
        model.output.weight.data, torch.tensor([[1.8, 2.4], [1, 1], [0, -3]])
    )
