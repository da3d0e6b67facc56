"""Fitting an estimator to ratings."""

import math
from collections.abc import Callable

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from hbfl.data.ratings import Rated
from hbfl.modeling.ranks import Share
from hbfl.modeling.trainer import adam
from hbfl.rewards.base import LOGITS_PER_UNIT, Estimator
from hbfl.rewards.losses import bradley_terry_loss, damage_loss, mse_loss

_DAMAGE_MARGIN = 0.3
# With few ratings the prior is strong, so damage weighs at least as much as so many items.
_DAMAGE_WEIGHT, _DAMAGE_ITEMS = 1.5, 3500


class RewardEstimatorModule(LightningModule):
    """The MSE loss for ratings, the Bradley-Terry loss for preferences, a hinge for damage.

    `features` gives those of numbered texts. The losses see rewards in multiples of `unit`, which
    makes them comparable. The estimator's penalty is shared among `items` rated items.
    """

    def __init__(
        self,
        estimator: Estimator,
        features: Callable[[Tensor], Tensor],
        *,
        unit: float,
        items: int,
        lr: float,
        decay: bool,
        stage: str = "estimator",
    ) -> None:
        super().__init__()
        self.estimator, self.features = estimator.train(), features
        self.stage, self.monitor = stage, f"{stage}/valid_loss"
        self.unit, self.items, self.lr, self.decay = unit, items, lr, decay

    def forward(self, batch: Rated) -> Tensor:
        texts, places = batch.texts.unique(return_inverse=True)
        share = Share(len(texts))
        features = self.features(texts[share.rows].cpu()).to(self.device)
        rewards = share.join(self.estimator(features).float()) / self.unit
        (a, b), targets = rewards[places].unbind(1), batch.targets
        losses = []
        if (rows := batch.rated).any():
            losses.append(rows.sum() * mse_loss(a[rows], targets[rows] / self.unit))
        if (rows := ~batch.rated & ~batch.damaged).any():
            logits = LOGITS_PER_UNIT * a[rows], LOGITS_PER_UNIT * b[rows]
            losses.append(rows.sum() * bradley_terry_loss(*logits, targets[rows]))
        loss = torch.stack(losses).sum() / (~batch.damaged).sum()
        if (rows := batch.damaged).any():
            weight = max(_DAMAGE_WEIGHT, _DAMAGE_ITEMS / self.items)
            loss = loss + weight * damage_loss(a[rows], b[rows], _DAMAGE_MARGIN)
        return loss

    def training_step(self, batch: Rated) -> Tensor:
        loss = self.forward(batch) + self.estimator.penalty() / self.items
        self.log(f"{self.stage}/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Rated) -> None:
        self.log(self.monitor, self.forward(batch), batch_size=len(batch.targets))

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer, steps = adam(self, self.lr), self.trainer.estimated_stepping_batches
        if not self.decay or not 0 < steps < math.inf:
            return optimizer
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, int(steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
