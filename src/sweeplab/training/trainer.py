"""Lightning's Trainer for one seat."""

from datetime import timedelta
from typing import Any

import pytorch_lightning as pl
from hydra.utils import instantiate
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from sweeplab.config.schema import Config
from sweeplab.errors import UsageError
from sweeplab.training.jobs import Seat

_QUIET = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
}
_STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_true")


class _JoinedGroup(LightningEnvironment):
    """Ranks that exist already and have formed their group, so Lightning launches nothing."""

    def __init__(self, seat: Seat) -> None:
        super().__init__()
        self.seat = seat

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self.seat.rank

    def node_rank(self) -> int:
        return 0


def build_trainer(
    config: Config, seat: Seat, ours: list[pl.Callback], seconds: float | None
) -> pl.Trainer:
    given: dict[str, Any] = _QUIET | _instantiated(config.trainer)
    sections = config.callbacks.values() if isinstance(config.callbacks, dict) else config.callbacks
    callbacks = [*ours, *given.pop("callbacks", []), *map(_instantiated, sections)]
    if not all(isinstance(callback, pl.Callback) for callback in callbacks):
        raise UsageError("Each of callbacks needs the _target_ of a Lightning callback.")
    given["enable_checkpointing"] |= any(isinstance(c, pl.callbacks.Checkpoint) for c in callbacks)
    if (strategy := given.pop("strategy", "auto")) not in _STRATEGIES:
        raise UsageError(f"trainer.strategy={strategy} should be one of {', '.join(_STRATEGIES)}.")
    given |= {"accelerator": seat.accelerator, "devices": seat.ranks}
    if seat.launched:
        given["devices"] = seat.ranks // given["num_nodes"]
    else:
        given["plugins"] = [*given.get("plugins", []), _JoinedGroup(seat)]
        if seat.accelerator == "cuda" and seat.ranks == 1:
            given["devices"] = [seat.gpu]
    if seat.ranks > 1:
        # The frozen vectors are a buffer, and far too large to send with every step.
        unused = strategy == _STRATEGIES[-1]
        given["strategy"] = DDPStrategy(broadcast_buffers=False, find_unused_parameters=unused)
    else:
        given["strategy"] = "auto"
    if seconds is not None:
        callbacks.append(pl.callbacks.Timer(timedelta(seconds=seconds), verbose=False))
    return pl.Trainer(**given, callbacks=callbacks, use_distributed_sampler=False)


def _instantiated(section: dict[str, Any]) -> Any:
    return instantiate(section, _convert_="all") if "_target_" in str(section) else dict(section)
