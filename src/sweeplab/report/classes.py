"""The confusion matrix and what follows from it."""

from collections import Counter
from typing import Any

MAX_MATRIX = 100  # with more classes, the matrix shows those with the most mistakes


def class_section(names: list[str], confusion: list[list[int]]) -> dict[str, Any]:
    """`confusion` has [true, predicted, count] for the cells that are not empty."""
    actual, guessed, right = Counter[int](), Counter[int](), Counter[int]()
    for true, predicted, count in confusion:
        actual[true] += count
        guessed[predicted] += count
        right[true] += count * (true == predicted)
    scores: list[dict[str, Any]] = [
        {
            "name": names[n],
            "rows": actual[n],
            "precision": right[n] / guessed[n] if guessed[n] else 0.0,
            "recall": right[n] / actual[n],
            "f1": 2 * right[n] / (actual[n] + guessed[n]),
        }
        for n in sorted(actual)
    ]
    by_mistakes = sorted(range(len(names)), key=lambda n: 2 * right[n] - actual[n] - guessed[n])
    place = {n: index for index, n in enumerate(sorted(by_mistakes[:MAX_MATRIX]))}
    cells = [
        {
            "row": place[true],
            "column": place[predicted],
            "count": count,
            "share": count / actual[true],
        }
        for true, predicted, count in confusion
        if true in place and predicted in place
    ]
    wrong = sorted((cell for cell in confusion if cell[0] != cell[1]), key=lambda cell: -cell[2])
    return {
        "scores": sorted(scores, key=lambda entry: entry["f1"]),
        "labels": [names[n] for n in place],
        "cells": cells,
        "pairs": [(names[true], names[predicted], count) for true, predicted, count in wrong[:10]],
    }
