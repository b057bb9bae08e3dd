"""Small made-up data, and users' models with the faults that tests need."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

GOOD = ["warm", "funny", "bright", "clever", "moving", "fresh"]
BAD = ["dull", "slow", "tired", "messy", "flat", "stale"]
PLAIN = ["the", "film", "plot", "is", "a", "cast", "and", "rather", "story", "very", "this", "was"]


def reviews(rows=300, seed=0, noise=0.1, labels=("bad", "good")):
    random = np.random.default_rng(seed)
    classes = np.arange(rows) % 2
    texts = []
    for label in classes:
        mood = (BAD, GOOD)[label ^ (random.random() < noise)]
        words = [*random.choice(PLAIN, random.integers(4, 9)), *random.choice(mood, 2)]
        texts.append(" ".join(random.permutation(words)))
    return pd.DataFrame({"text": texts, "label": np.array(labels)[classes]})


def houses(rows=200, seed=0):
    random = np.random.default_rng(seed)
    area, town = random.uniform(30, 200, rows).round(2), random.choice(["north", "south"], rows)
    price = 1000 * area + 50_000 * (town == "north") + random.normal(0, 3000, rows)
    rooms = random.integers(1, 7, rows).astype(object)
    rooms[::17] = ""
    columns = {"id": range(1, rows + 1), "area": area, "rooms": rooms, "town": town}
    return pd.DataFrame(columns | {"target": price.round()})


def volumes(path, shape=(2, 20), rows=90):
    y = np.arange(rows) % 3
    x = np.random.default_rng(0).normal(size=(rows, *shape)) + y.reshape(-1, *[1] * len(shape))
    np.savez(path, x=x.astype(np.float32), y=y)
    return path


def photos(folder, each=20):
    random = np.random.default_rng(0)
    for name, level in (("dark", 40), ("test", 200)):
        (Path(folder) / name).mkdir(parents=True)
        for n in range(each):
            pixels = random.normal(level, 20, (12 + n % 3, 14, 3)).clip(0, 255).astype(np.uint8)
            mode = ("RGB", "L", "RGBA", "P")[n % 4]
            Image.fromarray(pixels).convert(mode).save(Path(folder) / name / f"{n}.png")
    return folder


def tiny_encoder(folder):
    import torch
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
    from transformers import BertConfig, BertModel

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *PLAIN, *GOOD, *BAD, "superb", "##ly", "."]
    tokenizer = Tokenizer(models.WordPiece({w: n for n, w in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer, tokenizer.decoder = (
        pre_tokenizers.BertPreTokenizer(),
        decoders.WordPiece(),
    )
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)).save_pretrained(
        folder
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


OWN_MODELS = """
import os, time
from pathlib import Path

import pytorch_lightning as pl
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, data, width: int = 8, fault: str = "none", pause: float = 0.0):
        super().__init__()
        self.fault, self.pause = fault, pause
        first, last = nn.Linear(data.shape[0], width), nn.Linear(width, data.outputs)
        self.layers = nn.Sequential(first, nn.ReLU(), last)

    def forward(self, x):
        if self.training:
            time.sleep(self.pause)
            if self.fault == "raise":
                raise RuntimeError("the layer broke")
            if self.fault == "memory":
                raise MemoryError("no room")
            if self.fault == "diverge":
                return self.layers(x) * float("nan")
            second = self.fault == "second_rank_dies" and torch.distributed.get_rank()
            if self.fault == "die" or second:
                os.kill(os.getpid(), 9)
            if self.fault == "gpu_memory_once" and not Path("tried").exists():
                Path("tried").touch()
                raise torch.OutOfMemoryError("the card is full")
        return self.layers(x)


class Whole(pl.LightningModule):
    def __init__(self, data, width: int = 8):
        super().__init__()
        self.net = Net(data, width)

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch):
        x, y = batch
        return nn.functional.cross_entropy(self(x), y)

    def validation_step(self, batch):
        x, y = batch
        self.log("val/loss", nn.functional.cross_entropy(self(x), y))
        self.log("val/margin", self(x).std())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)
"""


def own_models():
    """Writes them into the working directory, and returns the arguments that pick `Net`."""
    Path("mine.py").write_text(OWN_MODELS)
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/net.yaml").write_text(
        "_target_: mine.Net\nwidth: 8\nfault: none\npause: 0.0\n"
    )
    Path("conf/model/whole.yaml").write_text("_target_: mine.Whole\nwidth: 8\n")
    return ["--config-dir", "conf", "model=net", "data=table", "trainer.max_epochs=3"]
