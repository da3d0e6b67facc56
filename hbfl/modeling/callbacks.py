"""What happens around the training steps of every module."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from hbfl.runs.console import progress_bar, say
from hbfl.runs.errors import Diverged


def trained_weights(module: LightningModule) -> dict[str, Tensor]:
    weights = module.named_parameters()
    return {name: w.detach().to("cpu", copy=True) for name, w in weights if w.requires_grad}


class KeepBest(Callback):
    """Remembers the weights that validate best, and stops after `patience` validations without."""

    def __init__(
        self, monitor: str, maximize: bool, patience: int | None, keep_start: bool
    ) -> None:
        self.monitor, self.patience, self.keep_start = monitor, patience, keep_start
        self.sign = 1 if maximize else -1
        self.best = -math.inf
        self.best_step = self.last_step = self.waited = 0
        self.weights: dict[str, Tensor] = {}

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        score = self.sign * float(trainer.callback_metrics[self.monitor])
        self.last_step = trainer.global_step
        if not (trainer.global_step or self.keep_start):
            return
        self.waited += 1
        if score > self.best:
            self.best, self.best_step, self.waited = score, trainer.global_step, 0
            self.weights = trained_weights(pl_module)
        elif self.patience and self.waited >= self.patience:
            trainer.should_stop = True

    def restore(self, module: LightningModule) -> None:
        module.load_state_dict(self.weights, strict=False)

    def state_dict(self) -> dict[str, Any]:
        return {
            key: vars(self)[key] for key in ("best", "best_step", "last_step", "waited", "weights")
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


class AverageWeights(Callback):
    """Validates a moving average of the weights in their place. It must come after `KeepBest`."""

    def __init__(self, decay: float, module: LightningModule) -> None:
        self.decay, self.steps, self.module = decay, 0, module
        self.others = [weight.detach().clone() for weight in self.weights]

    @property
    def weights(self) -> list[torch.nn.Parameter]:
        return [weight for weight in self.module.parameters() if weight.requires_grad]

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.global_step > self.steps:
            self.steps = trainer.global_step
            share = max(1 - self.decay, 1 / self.steps)  # a plain mean, while there are few
            self.others = [a.to(w.device) for a, w in zip(self.others, self.weights, strict=True)]
            torch._foreach_lerp_(self.others, [weight.detach() for weight in self.weights], share)

    def swap(self, *_: Any, **__: Any) -> None:
        for number, (weight, other) in enumerate(zip(self.weights, self.others, strict=True)):
            self.others[number], weight.data = weight.data, other.to(weight.device)

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "others": self.others}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    on_validation_start = on_validation_end = swap


class StopOnNonFiniteLoss(Callback):
    def on_before_backward(
        self, trainer: Trainer, pl_module: LightningModule, loss: Tensor
    ) -> None:
        if not loss.isfinite():
            raise Diverged(
                f"The loss is {loss.item()} at step {trainer.global_step + 1}. "
                "Lower the learning rate, or use trainer.precision=32."
            )


class Progress(Callback):
    """One bar over all steps, and one line per validation."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.stack = ExitStack()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.global_step:
            say(f"  Resuming after step {trainer.global_step}")
        bar = progress_bar(self.title, trainer.estimated_stepping_batches - trainer.global_step)
        self.advance = self.stack.enter_context(bar)

    def on_before_optimizer_step(self, trainer: Trainer, *_: Any) -> None:
        self.advance(_describe(trainer.progress_bar_metrics))

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        scores = {name: v for name, v in trainer.callback_metrics.items() if "valid" in name}
        say(f"  step {trainer.global_step:>5}  {_describe(scores)}")

    def on_train_end(self, *_: Any) -> None:
        self.stack.close()

    def on_exception(self, *_: Any) -> None:
        self.stack.close()


def _describe(metrics: Mapping[str, Any]) -> str:
    return "  ".join(f"{name.rpartition('/')[2]} {float(v):.4g}" for name, v in metrics.items())
