"""Speed, memory and accuracy measurements. Run them on an otherwise idle machine."""

import os

import sweeplab  # noqa: F401  (turns the libraries' telemetry off, for the baselines too)

os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
