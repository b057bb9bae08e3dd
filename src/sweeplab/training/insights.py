"""What the report shows about the winner. All of it comes from training and validation rows."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sweeplab.data.prepared import Prepared
from sweeplab.models import TextCNN
from sweeplab.spec import UNKNOWN

_MISTAKES, _POINTS, _PICTURES, _PHRASES = 12, 1500, 8, 8
_PHRASE_TOKENS = 150_000


def insights(
    network: nn.Module, data: Prepared, predicted: Tensor, truth: Tensor
) -> dict[str, Any]:
    spec, rows = data.spec, data.array("val")
    if spec.task == "regression":
        step = -(-len(truth) // _POINTS)
        return {
            "residuals": {"true": truth[::step].tolist(), "predicted": predicted[::step].tolist()}
        }
    if spec.task == "reconstruction":
        x = data.rows().take(rows[:: max(1, len(rows) // _PICTURES)][:_PICTURES])
        with torch.no_grad():
            return {"reconstructions": {"inputs": _viewable(x), "outputs": _viewable(network(x))}}
    confidence, guess = predicted.softmax(1).max(1)
    wrong = torch.nonzero(guess != truth)[:, 0]
    wrong = wrong[confidence[wrong].argsort(descending=True, stable=True)[:_MISTAKES]]
    mistakes: list[dict[str, Any]] = [
        {"true": int(truth[n]), "predicted": int(guess[n]), "confidence": float(confidence[n])}
        for n in wrong
    ]
    if mistakes:
        numbers = rows[wrong.numpy()]
        if spec.kind in ("text", "table"):
            shown: list[Any] = [text[:400] for text in data.texts(numbers)]
        else:
            shown = _viewable(data.rows().take(numbers))
        for mistake, view in zip(mistakes, shown, strict=True):
            mistake["input"] = view
    pairs = Counter(zip(truth.tolist(), guess.tolist(), strict=True))
    found = {
        "confusion": [[*pair, count] for pair, count in sorted(pairs.items())],
        "mistakes": mistakes,
    }
    return found | ({"phrases": _phrases(network, data)} if isinstance(network, TextCNN) else {})


def _viewable(x: Tensor) -> list[Any]:
    """Small: (channels, length) or (channels, height, width). A volume is seen from one side."""
    x = x.mean(3) if x.dim() == 5 else x
    step = -(-max(x.shape[2:]) // (64 if x.dim() == 4 else 400))
    x = x[:, :3, ::step, ::step] if x.dim() == 4 else x[:, :6, ::step]
    return x.double().numpy().round(2).tolist()


@torch.no_grad()
def _phrases(network: TextCNN, data: Prepared) -> list[list[str]]:
    """For each class, the windows that add most to its logit, over training texts of that class."""
    from sweeplab.data.encoders.base import load_encoder

    encoder: Any = load_encoder(data.encoder)
    if encoder.state["contextual"]:  # a state speaks for its whole text, not for a phrase
        return []
    inputs, targets, rows = data.rows(), data.array("y"), data.array("train")
    rows = rows[: np.searchsorted(np.diff(data.array("starts"))[rows].cumsum(), _PHRASE_TOKENS) + 1]
    sizes, channels = network.convolution.sizes, network.convolution.bias.shape[1]
    weight = network.output.weight.view(data.spec.outputs, len(sizes), channels, -1).sum(3)
    weight = weight - weight.mean(0)
    pieces = encoder.tokenizer.get_vocab().items()
    inside_words = {int(encoder.token_ids[i]) for token, i in pieces if token.startswith("##")}
    totals: dict[int, dict[tuple[int, ...], list[float]]] = defaultdict(lambda: defaultdict(list))
    for batch in inputs.in_batches(rows):
        x, classes = inputs.take(batch), targets[batch].tolist()
        values, places = network.convolution.largest(network.words.pack(x), 1)
        # (texts, kernels, windows): what all the filters that a window won add to the true class
        added = torch.zeros(len(x), len(sizes), x.shape[1] + sizes.max())
        added.scatter_add_(2, places[..., 0].long().clamp(min=0), values[..., 0] * weight[classes])
        best, lasts = (part.tolist() for part in added.max(2))
        for ids, label, amounts, ends in zip(x.tolist(), classes, best, lasts, strict=True):
            for size, amount, last in zip(sizes.tolist(), amounts, ends, strict=True):
                first, end = max(0, last - size + 1), last + 1
                while 0 < first < len(ids) and ids[first] in inside_words:
                    first -= 1
                while end < len(ids) and ids[end] in inside_words:
                    end += 1
                window = tuple(i for i in ids[first:end] if i > UNKNOWN)
                totals[label][window].append(amount)
    source_ids = {ours: theirs for theirs, ours in enumerate(encoder.token_ids.tolist())}
    return [
        _strongest(totals[label], source_ids, encoder.tokenizer)
        for label in range(data.spec.outputs)
    ]


def _strongest(
    windows: dict[tuple[int, ...], list[float]], source_ids: dict[int, int], tokenizer: Any
) -> list[str]:
    # Strong and recurring: a mean that grows with the root of the count.
    ranked = sorted(windows, key=lambda w: -sum(windows[w]) / len(windows[w]) ** 0.5)
    phrases: list[str] = []
    for window in ranked[: 20 * _PHRASES]:
        text = tokenizer.decode([source_ids[i] for i in window]).strip()
        text = re.sub("(?<=[\u3040-\u9fff]) (?=[\u3040-\u9fff])", "", text)
        if any(c.isalnum() for c in text) and not any(
            text in other or other in text for other in phrases
        ):
            phrases.append(text)
    return phrases[:_PHRASES]
