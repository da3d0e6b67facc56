"""What happens around the training steps of every module."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping
from torch import Tensor

from hbfl.io import Diverged
from hbfl.kernels.heap import release_free_memory
from hbfl.runs.console import Bar, say


def trained_weights(module: torch.nn.Module) -> dict[str, Tensor]:
    weights = module.named_parameters()
    return {name: w.detach().to("cpu", copy=True) for name, w in weights if w.requires_grad}


class BestWeights(Callback):
    """Keeps the trainable weights that validate best, in memory."""

    def __init__(self, monitor: str, maximize: bool, keep_start: bool) -> None:
        self.monitor, self.sign, self.keep_start = monitor, 1 if maximize else -1, keep_start
        self.best, self.best_step, self.last_step = -math.inf, 0, 0
        self.weights: dict[str, Tensor] = {}

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        score = self.sign * float(trainer.callback_metrics[self.monitor])
        self.last_step = trainer.global_step
        if score > self.best and (trainer.global_step or self.keep_start):
            self.best, self.best_step = score, trainer.global_step
            self.weights = trained_weights(pl_module)

    def restore(self, module: LightningModule) -> None:
        module.load_state_dict(self.weights, strict=False)

    def state_dict(self) -> dict[str, Any]:
        return {key: vars(self)[key] for key in ("best", "best_step", "last_step", "weights")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


class StopEarly(EarlyStopping):
    """Lightning's early stopping, in which the validation before the first step counts too."""

    state_key = "StopEarly"

    def __init__(self, monitor: str, maximize: bool, patience: int) -> None:
        checks: dict[str, Any] = {"check_finite": False, "check_on_train_epoch_end": False}
        super().__init__(monitor, patience=patience, mode="max" if maximize else "min", **checks)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.global_step:
            self.best_score = trainer.callback_metrics[self.monitor]
        super().on_validation_end(trainer, pl_module)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(self.state_dict() | state_dict)


class WeightEma(Callback):
    """Validates an EMA of the weights in their place. It must come after `BestWeights`.

    Lightning's `WeightAveraging` would copy and save the whole module, frozen weights included.
    """

    def __init__(self, decay: float, module: LightningModule) -> None:
        self.decay, self.steps, self.module = decay, 0, module
        self.others = [weight.detach().clone() for weight in self.weights]

    @property
    def weights(self) -> list[torch.nn.Parameter]:
        return [weight for weight in self.module.parameters() if weight.requires_grad]

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.global_step > self.steps:
            self.steps = trainer.global_step
            rate = max(1 - self.decay, 1 / self.steps)  # a plain mean, while there are few
            pairs = zip(self.others, self.weights, strict=True)
            self.others = [mean.to(w.device).lerp_(w.detach(), rate) for mean, w in pairs]

    def swap(self, *_: Any, **__: Any) -> None:
        for number, (weight, other) in enumerate(zip(self.weights, self.others, strict=True)):
            self.others[number], weight.data = weight.data, other.to(weight.device)

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "others": self.others}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    on_validation_start = on_validation_end = swap


class StopOnNonFiniteLoss(Callback):
    def on_before_backward(self, trainer: Trainer, module: Any, loss: Tensor) -> None:
        if not loss.isfinite():
            raise Diverged(
                f"The loss is {loss.item()} at step {trainer.global_step + 1}. "
                "Lower the learning rate, or use trainer.precision=32."
            )


class ReleaseMemory(Callback):
    """Before a step's peaks of memory. For a small model it is not worth the time."""

    _LARGE = 20_000_000  # trainable weights

    def __init__(self, module: LightningModule) -> None:
        self.large = sum(w.numel() for w in module.parameters() if w.requires_grad) > self._LARGE

    def release(self, *_: Any, **__: Any) -> None:
        if self.large:
            release_free_memory()

    on_before_backward = on_train_batch_end = on_validation_end = release


class Progress(Callback):
    """One bar over all steps, and if `verbose` one line per validation."""

    def __init__(self, title: str, verbose: bool) -> None:
        self.title, self.verbose = title, verbose
        self.bar: Bar | None = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.global_step:
            say(f"  Resuming after step {trainer.global_step}")
        self.bar = Bar(self.title, trainer.estimated_stepping_batches, trainer.global_step)

    def on_before_optimizer_step(self, trainer: Trainer, *_: Any) -> None:
        if self.bar:
            self.bar.update(trainer.global_step + 1, _describe(trainer.progress_bar_metrics))

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        scores = {name: v for name, v in trainer.callback_metrics.items() if "valid" in name}
        if self.verbose:
            say(f"  step {trainer.global_step:>5}  {_describe(scores)}")

    def on_train_end(self, *_: Any) -> None:
        if self.bar:
            self.bar.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()


def _describe(metrics: Mapping[str, Any]) -> str:
    return "  ".join(f"{name.rpartition('/')[2]} {float(v):.4g}" for name, v in metrics.items())
