"""Training a module with Lightning, the same way for every stage."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from pytorch_lightning.loggers import Logger

from hbfl.modeling.callbacks import AverageWeights, KeepBest, Progress, StopOnNonFiniteLoss
from hbfl.runs.errors import UserError
from hbfl.runs.tracking import Tracker


class Fitted(NamedTuple):
    steps: int  # updates made
    best_step: int  # the update whose weights the module now holds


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


def make_trainer(
    options: Mapping[str, Any], logger: Logger | bool = False, *callbacks: Callback
) -> Trainer:
    """A quiet trainer on one device, from Lightning's own option names."""
    defaults: dict[str, Any] = {
        "devices": 1,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
        "inference_mode": False,
        "num_sanity_val_steps": 0,
    }
    if isinstance(options.get("val_check_interval"), int):
        defaults["check_val_every_n_epoch"] = None  # count steps across epochs
    try:
        trainer = Trainer(**{**defaults, **options}, logger=logger, callbacks=list(callbacks))
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"trainer: {error}") from error
    if trainer.world_size > 1:
        raise UserError("hbfl trains on one device: set trainer.devices=1.")
    return trainer


def find_device(**hardware: Any) -> torch.device:
    """The device that Lightning's `accelerator` and `devices` options select."""
    return make_trainer(hardware).strategy.root_device


def fastest_precision(device: torch.device) -> str:
    """bf16 products, with float32 weights and sums, where the hardware has them; else float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bf16-mixed" if native else "32-true"


def autocast(device: torch.device, precision: object) -> torch.autocast:
    """bf16 products outside a trainer, if `precision`, by Lightning's names or auto, has them."""
    chosen = fastest_precision(device) if precision == "auto" else str(precision)
    return torch.autocast(device.type, torch.bfloat16, enabled="bf16" in chosen)


def adam(module: torch.nn.Module, lr: float, **options: Any) -> torch.optim.Adam:
    """Fused Adam on the trainable weights."""
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, lr, fused=True, **options)
    # Leave unscaling to Lightning, which otherwise refuses to clip in mixed precision.
    optimizer._step_supports_amp_scaling = False
    return optimizer


def fit(
    module: LightningModule,
    data: LightningDataModule,
    options: Mapping[str, Any],
    tracker: Tracker,
    *,
    title: str,
    monitor: str,
    maximize: bool = False,
    keep_best: bool = True,
    keep_start: bool = True,
    patience: int | None = None,
    averaging: float = 0.0,
) -> Fitted:
    """Train, validating before the first step and after the last, and keep the best weights.

    Without `keep_start`, the starting weights do not compete: an untrained model is of no use.
    """
    best, logger = KeepBest(monitor, maximize, patience, keep_start), _TrackerLogger(tracker)
    averages = [AverageWeights(averaging, module)] if averaging else []
    trainer = make_trainer(options, logger, best, *averages, StopOnNonFiniteLoss(), Progress(title))
    logger.trainer = trainer
    trainer.validate(module, data, verbose=False)
    trainer.fit(module, data)
    if best.last_step != trainer.global_step:
        trainer.validate(module, data, verbose=False)
    if not (keep_best and best.weights):  # there are none if validation was switched off
        for average in averages:
            average.swap()
        return Fitted(trainer.global_step, trainer.global_step)
    best.restore(module)
    return Fitted(trainer.global_step, best.best_step)
