"""How a module's weights are updated: an optimiser, its rate, and that rate's schedule."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch.optim import Adam, Optimizer
from torch.optim.lr_scheduler import LinearLR, LRScheduler

from hbfl.kernels.switches import fused


@dataclass(frozen=True)
class Optimization:
    lr: float
    optimizer: Callable[..., Optimizer] = Adam
    options: Mapping[str, Any] = field(default_factory=dict)
    schedule: Callable[[Optimizer, int], LRScheduler] | None = None  # given the number of steps


def linear_decay(optimizer: Optimizer, steps: int) -> LRScheduler:
    return LinearLR(optimizer, 1, 0, steps)


class OptimizedModule(LightningModule):
    """A module that `fit` can train. `monitor` names the validation metric that selects weights."""

    monitor: str
    maximize = False

    def __init__(self, optimization: Optimization) -> None:
        super().__init__()
        self.optimization = optimization

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        super().optimizer_step(*arguments, **options)
        self.zero_grad()  # Lightning would hold the gradients through sampling and validation

    def configure_optimizers(self) -> OptimizerLRScheduler:
        config, weights = self.optimization, [w for w in self.parameters() if w.requires_grad]
        optimizer = fused(config.optimizer, weights, config.lr, **config.options)
        steps = self.trainer.estimated_stepping_batches
        if not config.schedule or not 0 < steps < math.inf:
            return optimizer
        schedule = config.schedule(optimizer, int(steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
