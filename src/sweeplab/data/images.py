"""Image files as small uint8 arrays."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from sweeplab.errors import UsageError

DEFAULT_SIDE = 64
MAX_PIXELS = 120_000_000


def decode(source: Any, side: int) -> np.ndarray:
    """(height, width, 1 or 3), at most `side` pixels a side. From a path, bytes or pixels."""
    name = (
        source["path"]
        if isinstance(source, dict)
        else source
        if isinstance(source, str | Path)
        else None
    )
    if isinstance(source, dict):
        source = source["bytes"] or source["path"]
    try:
        if isinstance(source, np.ndarray):
            source = Image.fromarray(source.astype(np.uint8).squeeze())
        if isinstance(source, Image.Image):
            return _shrunk(source, side)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
                image.draft(None, (2 * side, 2 * side))  # a JPEG decodes faster when shrunk
                return _shrunk(image, side)
    except (
        OSError,
        ValueError,
        SyntaxError,
        AttributeError,
        TypeError,
        Image.DecompressionBombError,
    ) as error:
        raise UsageError(f"{name or 'An input'} is not a readable image: {error}") from None


def _shrunk(image: Image.Image, side: int) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if image.mode in ("1", "L", "F") else "RGB")
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image))


def resized(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A decoded image as (channels, height, width)."""
    channels, height, width = shape
    if pixels.shape != (height, width, channels):
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image = image.convert("L" if channels == 1 else "RGB")
        pixels = np.atleast_3d(np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)))
    return pixels.transpose(2, 0, 1)
