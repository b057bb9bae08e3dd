"""Token states of a frozen encoder, in half precision."""

import shutil
import time
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn

from sweeplab.data.encoders.base import Arrays
from sweeplab.data.encoders.tokens import runs
from sweeplab.errors import UsageError
from sweeplab.models.matmul import Linear
from sweeplab.storage import read_json
from sweeplab.terminal import say

_BATCH_TOKENS = 2048


class ContextEncoder:
    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        from transformers import CONFIG_MAPPING, AutoModel, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        # Only an architecture that ships with transformers, and only its own settings: a config
        # can also name code, kernels and weight files to load.
        stored = read_json(folder / "config.json")
        if stored.get("model_type") not in CONFIG_MAPPING:
            raise UsageError(f"The encoder's type, {stored.get('model_type')}, is not supported.")
        kind = CONFIG_MAPPING[stored["model_type"]]
        settings = {key: stored[key] for key in kind().to_diff_dict().keys() & stored.keys()}
        model = AutoModel.from_pretrained(
            folder, config=kind(**settings), use_safetensors=True, dtype=torch.float32
        )
        self.model = (model.get_encoder() if model.config.is_encoder_decoder else model).eval()
        self.width = model.config.hidden_size
        for module in self.model.modules():
            if type(module) is nn.Linear:
                module.__class__ = Linear
        marked = tokenizer.encode("a")
        own = np.flatnonzero(np.array(marked.sequence_ids) == 0)
        self.before, self.after = marked.ids[: own[0]], marked.ids[own[-1] + 1 :]

    def encode(self, ids: np.ndarray, starts: np.ndarray, file: Path | None = None) -> Arrays:
        """The states of each text's tokens, its start and end marks included."""
        lengths = np.diff(starts)
        sizes = lengths + len(self.before) + len(self.after)
        shape = int(sizes.sum()), self.width
        states: np.ndarray
        if file:
            self._announce(shape, file.parent)
            states = np.lib.format.open_memmap(file, "w+", np.float16, shape)
        else:
            states = np.empty(shape, np.float16)
        firsts = np.append(0, sizes.cumsum())
        for length in np.unique(lengths[sizes > 0]):  # equal lengths need no padding and no mask
            alike = np.flatnonzero(lengths == length)
            for texts in np.array_split(
                alike, -(-len(alike) // max(1, _BATCH_TOKENS // (length + 2)))
            ):
                batch = ids[starts[texts, None] + np.arange(length)]
                states[runs(firsts[texts], sizes[texts])] = self.states(batch).reshape(
                    -1, self.width
                )
        return {"x": states, "starts": firsts}

    @torch.no_grad()
    def states(self, ids: np.ndarray) -> np.ndarray:
        """(texts, length) to (texts, marks + length, width)."""
        before, after = (np.tile(marks, (len(ids), 1)) for marks in (self.before, self.after))
        marked = torch.from_numpy(np.concatenate([before, ids, after], 1).astype(np.int64))
        return (
            self.model(input_ids=marked.to(self.model.device))
            .last_hidden_state.half()
            .cpu()
            .numpy()
        )

    def _announce(self, shape: tuple[int, int], folder: Path) -> None:
        size, free = 2 * shape[0] * shape[1], shutil.disk_usage(folder).free
        if size > 0.9 * free:
            raise UsageError(
                f"The token states need {size / 1e9:.1f} GB in {folder}, and "
                f"{free / 1e9:.1f} GB is "
                "free. Lower data.max_length, or set SWEEPLAB_CACHE to a larger disk."
            )
        if torch.cuda.is_available():
            self.model.cuda()
        probe = np.ones((32, 14), np.int64)
        self.states(probe)
        began = time.perf_counter()
        tokens = self.states(probe).size / self.width
        seconds = (time.perf_counter() - began) * shape[0] / tokens
        say(
            f"Encoding {shape[0]:,} tokens, once: about {seconds:,.0f} s and {size / 1e6:,.0f} "
            "MB of cache."
        )
