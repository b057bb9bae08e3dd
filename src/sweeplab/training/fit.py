"""One training, with its folds and its test score where the job asks for them."""

import time
from dataclasses import replace

import numpy as np
import pytorch_lightning as pl
import safetensors.torch
import torch
from torch import Tensor, nn

from sweeplab.config.schema import Config
from sweeplab.data.datamodule import DataModule
from sweeplab.data.prepared import Prepared
from sweeplab.errors import DoesNotFit, UsageError
from sweeplab.inference.networks import build_network, run_network
from sweeplab.inference.scores import score, to_score, under
from sweeplab.models.summary import count_parameters, layer_table
from sweeplab.training.jobs import Began, Emit, Epoch, Event, Fit, Outcome, Seat, Steps
from sweeplab.training.module import learner_for, row_weights
from sweeplab.training.supervisor import Supervisor
from sweeplab.training.trainer import build_trainer


def fit(job: Fit, seat: Seat, emit: Emit) -> Outcome:
    deadline = None if job.seconds is None else time.monotonic() + job.seconds
    began, folds = False, len(job.data.folds) if job.cross_validate else 0

    def tell(event: Event) -> bool:
        nonlocal began
        repeated, began = began and isinstance(event, Began), True
        if isinstance(event, Epoch) and "val/loss" in event.metrics:
            event = replace(event, number=folds + event.number)  # the folds took the first steps
        unwanted = isinstance(event, Steps) and not job.show_steps
        return not (repeated or unwanted or seat.rank) and emit(event)

    outcome = Outcome("complete")
    if job.cross_validate:
        outcome = _cross_validate(job, seat, tell, deadline)
    if job.final and outcome.state == "complete":
        final = _train(job, job.data, seat, tell, deadline)
        return replace(final, metrics=outcome.metrics | final.metrics)
    return outcome


def _cross_validate(job: Fit, seat: Seat, emit: Emit, deadline: float | None) -> Outcome:
    """A fold's held-out part is its `test`; the job's own test rows are in no fold."""
    folds, scores, metrics = job.data.folds, [], dict[str, float]()
    each = replace(job, test=True, keep_above=None, checkpoint=None)
    for number, fold in enumerate(folds):
        outcome = _train(each, fold, seat, lambda e: not isinstance(e, Epoch) and emit(e), deadline)
        if outcome.state != "complete":
            return Outcome(outcome.state, metrics, outcome.reason)
        scores.append(
            {
                k.replace("test/", "cv/"): v
                for k, v in outcome.metrics.items()
                if k.startswith("test/")
            }
        )
        metrics = {"model/parameters": outcome.metrics["model/parameters"]}
        for name in scores[0]:
            values = [fold_scores[name] for fold_scores in scores]
            metrics[name] = float(np.mean(values))
            metrics[f"{name}_std"] = float(np.std(values, ddof=1)) if number else 0.0
        stop = [emit(Epoch(number, metrics))]
        if seat.ranks > 1:
            torch.distributed.broadcast_object_list(stop)
        if stop[0] and number + 1 < len(folds):
            return Outcome("pruned", metrics)
    return Outcome("complete", metrics)


def _train(job: Fit, data: Prepared, seat: Seat, emit: Emit, deadline: float | None) -> Outcome:
    config, spec = job.config, data.spec
    pl.seed_everything(config.seed, verbose=False)
    network = build_network(config.model, spec)
    emit(Began(examine(network, config, data)))
    own_steps = isinstance(network, pl.LightningModule)
    weights = None if own_steps else row_weights(config.loss, data)
    batches = DataModule(
        data, config.data.batch_size, config.seed, weights, config.data.flip, config.data.shift
    )
    supervisor = Supervisor(
        network, spec, batches, job.goal, config.patience, config.seed, emit, job.checkpoint
    )
    module = (
        network
        if isinstance(network, pl.LightningModule)
        else learner_for(network, config, spec, seat)
    )
    if own_steps and type(module).validation_step is pl.LightningModule.validation_step:
        module.validation_step = lambda *_: None  # type: ignore[method-assign]
    seconds = None if deadline is None else max(0.0, deadline - time.monotonic())
    trainer = build_trainer(config, seat, [supervisor], seconds)
    resume = job.checkpoint if job.checkpoint and job.checkpoint.exists() else None
    trainer.fit(module, datamodule=batches, ckpt_path=resume)

    if supervisor.ending not in ("", "pruned", "patience"):
        return Outcome("failed", reason=supervisor.ending)
    if not supervisor.best:
        raise UsageError(
            "The training ended before its first validation. Check the trainer settings."
        )
    state = "pruned" if supervisor.ending == "pruned" else "complete"
    if (
        seconds is not None
        and trainer.should_stop
        and not supervisor.ending
        and time.monotonic() >= (deadline or 0)
    ):
        state = "out_of_time"
    metrics = supervisor.best | {"model/parameters": count_parameters(network)}
    if job.test and len(data.array("test")):
        network.load_state_dict(supervisor.weights)
        metrics |= under(
            "test", score(spec, *predict_split(network.cpu().float().eval(), data, "test"))
        )
    merit = job.goal.merit(metrics[f"val/{job.goal.name}"])
    keep = (
        job.keep_above is not None
        and merit >= job.keep_above
        and state != "pruned"
        and not seat.rank
    )
    return Outcome(
        state, metrics, weights=safetensors.torch.save(supervisor.weights) if keep else None
    )


def predict_split(network: nn.Module, data: Prepared, split: str) -> tuple[Tensor, Tensor]:
    """What `score` takes: predictions and targets."""
    spec, rows = data.spec, data.array(split)
    predicted = [to_score(spec, *batch) for batch in run_network(network, data.rows(), rows)]
    return torch.cat(predicted), torch.from_numpy(data.array("y")[rows])


def examine(network: nn.Module, config: Config, data: Prepared) -> list[dict[str, object]]:
    """The layer table, or the reason why this network is not trained."""
    if not isinstance(network, nn.Module) or type(network).forward in (
        nn.Module.forward,
        pl.LightningModule.forward,
    ):
        raise UsageError(
            f"{config.model['_target_']} should be an nn.Module with a forward method."
        )
    spec, x = data.spec, data.rows().take(data.array("train")[:2])
    layers, outputs = layer_table(network, x)
    wanted = tuple(x.shape) if spec.task == "reconstruction" else (len(x), spec.outputs)
    shape = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
    if shape != wanted and not (spec.task == "regression" and shape == wanted[:1]):
        raise DoesNotFit(
            f"For {len(x)} rows the network should return {wanted}, and returns {shape}."
        )
    if (count := count_parameters(network)) > (
        limit := config.sweep.limits.get("model/parameters", np.inf)
    ):
        raise DoesNotFit(
            f"The network has {count:,} parameters, and sweep.limits allows {limit:,.0f}."
        )
    return layers
