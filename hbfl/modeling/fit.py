"""Training a module with Lightning, the same way for every stage."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import Logger

from hbfl.data.batching import TrainingData
from hbfl.modeling.callbacks import (
    AverageWeights,
    KeepBest,
    Progress,
    StopOnNonFiniteLoss,
    trained_weights,
)
from hbfl.modeling.ranks import OwnProcesses, other_ranks
from hbfl.modeling.resume import SaveProgress, SeedEachBatch, StateFiles
from hbfl.modeling.trainer import make_trainer
from hbfl.runs.errors import Diverged
from hbfl.runs.tracking import Tracker


class Fitted(NamedTuple):
    steps: int  # updates made
    best_step: int  # the update whose weights the module now holds


class Choice(NamedTuple):
    """Which weights a run ends with."""

    monitor: str
    maximize: bool = False
    keep_best: bool = True
    keep_start: bool = True  # whether the starting weights compete: untrained ones are of no use
    patience: int | None = None
    averaging: float = 0.0


class _TrackerLogger(Logger):
    """Lets all stages of a job log to its one tracker."""

    name = "hbfl"
    version = 0
    trainer: Trainer

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = {name: value for name, value in metrics.items() if name != "epoch"}
        self.tracker.log(values, self.trainer.global_step)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The tracker has had the whole config from its start."""


def fit(
    module: LightningModule,
    data: TrainingData,
    options: Mapping[str, Any],
    tracker: Tracker,
    choice: Choice,
    *,
    title: str,
    state: Path | None = None,
) -> Fitted:
    """Train, validating before the first step and after the last, and keep the chosen weights.

    The run is saved to the file `state` as it goes, and carries on from there if that exists.
    """
    if state and (finished := state.with_suffix(".finished")).exists():
        saved = StateFiles().load_checkpoint(finished)
        module.load_state_dict(saved["weights"], strict=False)
        return Fitted(*saved["steps"])
    train = partial(_train, module, data, options, choice, title, state)
    devices = getattr(make_trainer(options).strategy, "parallel_devices", [])
    with other_ranks(devices, partial(train, Tracker())):
        fitted = train(tracker)
    if state:
        saved = {"weights": trained_weights(module), "steps": tuple(fitted)}
        StateFiles().save_checkpoint(saved, finished)
        state.unlink(missing_ok=True)
    return fitted


def _train(
    module: LightningModule,
    data: TrainingData,
    options: Mapping[str, Any],
    choice: Choice,
    title: str,
    state: Path | None,
    tracker: Tracker,
) -> Fitted:
    best = KeepBest(choice.monitor, choice.maximize, choice.patience, choice.keep_start)
    averages = [AverageWeights(choice.averaging, module)] if choice.averaging else []
    callbacks: list[Callback] = [best, *averages, StopOnNonFiniteLoss(), Progress(title)]
    callbacks += [SeedEachBatch(data.batches.seed), *([SaveProgress(state)] if state else [])]
    logger, plugins = _TrackerLogger(tracker), {"plugins": [OwnProcesses(), StateFiles()]}
    trainer = logger.trainer = make_trainer({**options, **plugins}, logger, *callbacks)
    module.strict_loading = False  # frozen weights are not saved
    resumed = state if state and state.exists() else None
    try:
        if not resumed:
            trainer.validate(module, data, verbose=False)
        trainer.fit(module, data, ckpt_path=resumed)
        if best.last_step != trainer.global_step:
            trainer.validate(module, data, verbose=False)
    except Diverged:
        best.restore(module)
        raise
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning makes that an exit code 1
            raise KeyboardInterrupt from None
        raise
    if not (choice.keep_best and best.weights):  # there are none if validation was switched off
        for average in averages:
            average.swap()
        return Fitted(trainer.global_step, trainer.global_step)
    best.restore(module)
    return Fitted(trainer.global_step, best.best_step)
