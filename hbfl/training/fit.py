"""Training a module with Lightning, the same way for every stage."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import Logger

from hbfl.data.batching import ResumableDataModule
from hbfl.io import Diverged
from hbfl.runs import Tracker
from hbfl.training import callbacks as hooks
from hbfl.training.cluster import other_nodes
from hbfl.training.optimization import OptimizedModule
from hbfl.training.ranks import other_ranks
from hbfl.training.resume import ProgressIO, SaveProgress, SeedEachBatch
from hbfl.training.trainer import make_trainer


class FitResult(NamedTuple):
    steps: int  # updates made
    best_step: int  # the update whose weights the module now holds


class CheckpointSelection(NamedTuple):
    """Which weights a run ends with."""

    keep_best: bool = True
    patience: int | None = None
    averaging: float = 0.0  # the decay of an EMA of the weights
    keep_start: bool = True  # whether the starting weights compete: untrained ones are of no use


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
    module: OptimizedModule,
    data: ResumableDataModule,
    options: Mapping[str, Any],
    tracker: Tracker,
    selection: CheckpointSelection,
    title: str = "",
    progress: ProgressIO | None = None,
    verbose: bool = True,
) -> FitResult:
    """Train, validating before the first step and after the last, and keep the chosen weights.

    The run saves its `progress` as it goes, and carries on from any that it finds.
    """
    if progress and progress.finished.exists():
        saved = progress.load_checkpoint(progress.finished)
        module.load_state_dict(saved["weights"], strict=False)
        return FitResult(*saved["steps"])

    def train(tracker: Tracker) -> FitResult:
        best = hooks.BestWeights(module.monitor, module.maximize, selection.keep_start)
        averages = [hooks.WeightEma(selection.averaging, module)] if selection.averaging else []
        callbacks = [best, *averages, hooks.StopOnNonFiniteLoss(), hooks.Progress(title, verbose)]
        if selection.patience:
            callbacks.append(hooks.StopEarly(module.monitor, module.maximize, selection.patience))
        callbacks += [hooks.ReleaseMemory(module), SeedEachBatch(data.batches.seed)]
        callbacks += [SaveProgress(progress.path)] if progress else []
        logger, plugins = _TrackerLogger(tracker), [progress] if progress else []
        trainer = logger.trainer = make_trainer({**options, "plugins": plugins}, logger, *callbacks)
        module.strict_loading = False  # frozen weights are not saved
        resumed = progress.path if progress and progress.path.exists() else None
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
            # Lightning makes an interruption an exit code of 1.
            if isinstance(stop.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
        # There are no best weights if validation was switched off.
        if not (selection.keep_best and best.weights):
            for average in averages:
                average.swap()
            return FitResult(trainer.global_step, trainer.global_step)
        best.restore(module)
        return FitResult(trainer.global_step, best.best_step)

    devices = getattr(make_trainer(options).strategy, "parallel_devices", [])
    work, folder = partial(train, Tracker()), progress.path.parent if progress else Path()
    several = options.get("num_nodes", 1) > 1
    with other_nodes(devices, work, folder) if several else other_ranks(devices, work):
        result = train(tracker)
    if progress:
        saved = {"weights": hooks.trained_weights(module), "steps": tuple(result)}
        progress.save_checkpoint(saved, progress.finished)
        progress.path.unlink(missing_ok=True)
    return result
