"""Runs a job, and turns whatever happens into an outcome."""

import ctypes
import logging
import platform
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sweeplab.errors import DoesNotFit, UsageError
from sweeplab.training.assess import assess
from sweeplab.training.baselines import fit_baselines
from sweeplab.training.check import check
from sweeplab.training.fit import fit
from sweeplab.training.jobs import Assess, Baselines, Check, Emit, Job, Outcome, Seat


def execute(job: Job, seat: Seat, emit: Emit) -> Outcome:
    try:
        with _tuned(seat):
            if isinstance(job, Check):
                check(job, seat)
                return Outcome("complete")
            if isinstance(job, Baselines):
                return Outcome("complete", value=fit_baselines(job))
            if isinstance(job, Assess):
                return Outcome("complete", value=assess(job))
            return fit(job, seat, emit)
    except DoesNotFit as error:
        return Outcome("skipped", reason=str(error))
    except UsageError as error:
        return Outcome("refused", reason=str(error))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[-4:]
        reason = f"{type(error).__name__}: {error}\n{''.join(traceback.format_list(frames))}"
        return Outcome(
            "failed", reason=reason, out_of_memory=isinstance(error, torch.OutOfMemoryError)
        )
    finally:
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # other trials share the card


@contextmanager
def _tuned(seat: Seat) -> Iterator[None]:
    """Settings for speed and quiet, put back afterwards for a caller that lives on."""
    if platform.libc_ver()[0] == "glibc":
        # Keep freed buffers: handing them back makes every step fault their pages in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-1, 256 << 20)  # M_TRIM_THRESHOLD
        mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels, threads = [logger.level for logger in loggers], torch.get_num_threads()
    deterministic = torch.are_deterministic_algorithms_enabled()
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    torch.set_num_threads(seat.threads)
    torch.set_flush_denormal(True)  # Adam's decaying moments would slow some processors tenfold
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", module="pytorch_lightning|lightning_fabric|torchmetrics|sklearn"
            )
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
        torch.use_deterministic_algorithms(deterministic)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
