"""Inputs as small inline pictures."""

import base64
import io
from typing import Any

import numpy as np
from markupsafe import Markup
from PIL import Image

_COLOURS = ("#2563a8", "#d9730d", "#2e8b57", "#a23b72", "#6b7280", "#b59a00")


def picture(values: Any, like: Any = None) -> Markup:
    """A signal (channels, length) or an image (channels, height, width), on the scale of `like`."""
    x, reference = np.array(values), np.array(values if like is None else like)
    x = ((x - reference.min()) / (np.ptp(reference) or 1)).clip(0, 1)
    if x.ndim == 2:
        steps = np.linspace(0, 110, x.shape[1])
        lines = [
            " ".join(f"{t:.1f},{62 - 60 * v:.1f}" for t, v in zip(steps, row, strict=True))
            for row in x
        ]
        paths = "".join(
            f'<polyline points="{line}" fill="none" stroke="{colour}"/>'
            for line, colour in zip(lines, _COLOURS, strict=False)
        )
        return Markup(f'<svg class="signal" viewBox="0 0 110 64">{paths}</svg>')
    pixels = (255 * (x.transpose(1, 2, 0) if len(x) == 3 else x[0])).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    content = base64.b64encode(file.getvalue()).decode()
    return Markup(f'<img alt="an input" src="data:image/png;base64,{content}">')
