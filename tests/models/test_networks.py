import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.nn import functional as F

from sweeplab.errors import DoesNotFit
from sweeplab.models import CNN, DNN, Autoencoder
from sweeplab.models.dense import Dropout
from sweeplab.models.matmul import Linear
from sweeplab.models.pooling import StochasticPool, pool
from sweeplab.models.summary import count_parameters, layer_table
from sweeplab.spec import DataSpec


def spec(*shape):
    return DataSpec("array", "classification", shape, tuple("abcdefghij"))


def test_stochastic_pooling_gives_its_expectation_in_evaluation():
    x = torch.tensor([[[1.0, 3, 0, 0, -4, 2, -1, -2]]])
    assert StochasticPool(2).eval()(x).tolist() == [[[2.5, 0, 2, 0]]]


def test_stochastic_pooling_draws_in_proportion_and_trains_what_it_drew():
    torch.manual_seed(0)
    x = torch.tensor([[1.0, 3], [0, -2]]).repeat(20_000, 1, 1, 1).requires_grad_()
    drawn = StochasticPool(2)(x)
    drawn.sum().backward()
    assert set(drawn.flatten().tolist()) == {1, 3}
    assert x.grad.mean(0).flatten().tolist() == pytest.approx([0.25, 0.75, 0, 0], abs=0.01)


@given(st.lists(st.integers(3, 7), min_size=1, max_size=3), st.integers(2, 3), st.integers(1, 20))
def test_max_pooling_equals_torchs(space, size, channels):
    torch.manual_seed(0)
    x = torch.randn(2, *space, channels).round().movedim(-1, 1).requires_grad_()  # with ties
    found = []
    for pooled in (pool("max", size, len(space))(x), getattr(F, f"max_pool{len(space)}d")(x, size)):
        found.append([pooled, *torch.autograd.grad(pooled.sin().sum(), x)])
    torch.testing.assert_close(*found)


def test_the_layer_table_of_a_known_network():
    network = CNN(spec(1, 28, 28), [32, 64], hidden=[128])
    rows = layer_table(network, torch.zeros(2, 1, 28, 28))[0]
    shown = [(row["output"], row["receptive_field"]) for row in rows if row["type"] != "ReLU"]
    assert shown == [
        ("32×28×28", 3), ("32×14×14", 4), ("64×14×14", 8), ("64×7×7", 10),
        ("128", "all"), ("10", "all"),
    ]  # fmt: skip
    assert count_parameters(network) == 320 + 18_496 + 401_536 + 1290


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((6, 100), {"kernel_size": 7, "stride": 2, "padding": "valid"}, (4, 23)),
        ((3, 9, 11), {"kernel_size": 4, "pool_size": 1}, (4, 9, 11)),
        (
            (1, 30, 30, 30),
            {"kernel_size": 5, "stride": 2, "padding": 1, "pool_size": 3},
            (4, 4, 4, 4),
        ),
    ],
)
def test_shape_arithmetic(shape, options, expected):
    blocks = CNN(spec(*shape), [4], **options).blocks
    assert blocks.shapes[-1] == expected == blocks(torch.zeros(2, *shape)).shape[1:]


def test_a_network_that_cannot_fit_names_the_layer_and_the_sizes():
    with pytest.raises(DoesNotFit, match="block 4's pooling has a window of 2 and gets 1×1"):
        CNN(spec(1, 8, 8), [2, 2, 2, 2])


@given(
    st.lists(st.integers(4, 13), min_size=1, max_size=3),
    st.fixed_dictionaries(
        {
            "channels": st.lists(st.integers(1, 3), min_size=1, max_size=2),
            "kernel_size": st.integers(1, 4),
            "stride": st.integers(1, 2),
            "pool_size": st.integers(1, 3),
            "padding": st.sampled_from(["same", "valid", 2]),
            "pooling": st.sampled_from(["max", "mean", "stochastic"]),
        }
    ),
)
def test_the_autoencoder_returns_its_input_shape(space, options):
    try:
        network = Autoencoder(spec(2, *space), bottleneck=3, **options)
    except DoesNotFit:
        assume(False)
    assert network(torch.randn(2, 2, *space)).shape == (2, 2, *space)


def test_the_perceptron_is_one_linear_layer():
    assert count_parameters(DNN(spec(1, 4, 5), [])) == 20 * 10 + 10


def test_the_fast_linear_layer_equals_torchs():
    torch.manual_seed(0)
    layer, x = Linear(700, 300), torch.randn(70, 700, requires_grad=True)
    found = [
        [y, *torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()])]
        for y in (layer(x), F.linear(x, layer.weight, layer.bias))
    ]
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.999999])
def test_dropout_removes_its_share_at_every_position_and_follows_the_seed(share):
    def draw():
        torch.manual_seed(0)
        return Dropout(share)(torch.ones(20_001, 4))

    assert torch.equal(draw(), draw())
    assert (draw() == 0).double().mean(0).tolist() == pytest.approx([share] * 4, abs=0.015)
    assert draw()[draw() > 0].unique().tolist() in ([], pytest.approx([1 / (1 - share)]))
