"""fastText with a minute of autotuning, on the rows of a prepared data set."""

import re
from pathlib import Path

from sweeplab.data.prepared import Prepared

SECONDS = 60


def autotuned_accuracy(data: Prepared, folder: Path) -> float:
    import fasttext

    files = {split: str(folder / f"{split}.txt") for split in ("train", "val", "test")}
    for split, file in files.items():
        rows = data.array(split)
        lines = (
            # Words, marks and single Chinese characters, in lower case.
            f"__label__{label} "
            + " ".join(re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|\S", text.lower()))
            for label, text in zip(data.array("y")[rows], data.texts(rows), strict=True)
        )
        Path(file).write_text("\n".join(lines) + "\n", "utf-8")
    model = fasttext.train_supervised(
        files["train"], autotuneValidationFile=files["val"], autotuneDuration=SECONDS, verbose=0
    )
    return model.test(files["test"])[1]
