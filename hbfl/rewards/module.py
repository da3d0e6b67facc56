"""Fitting an estimator to ratings."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from hbfl.data.ratings import Rated
from hbfl.rewards.base import Estimator
from hbfl.rewards.losses import bradley_terry_loss, damage_loss, mse_loss
from hbfl.training.optimization import Optimization, OptimizedModule
from hbfl.training.ranks import RankShard


class LossScales(NamedTuple):
    """The losses see rewards in multiples of `unit`, which makes them comparable."""

    unit: float
    logits_per_unit: float  # the Bradley-Terry margin that one unit is worth
    items: int  # rated ones, which share the estimator's prior
    damage_weight: float = 0.0
    damage_margin: float = 0.0


class RewardEstimatorModule(OptimizedModule):
    """MSE for ratings, Bradley-Terry for preferences, and a hinge for synthetic negatives."""

    def __init__(
        self,
        estimator: Estimator,
        features: Callable[[Tensor], Tensor],  # of numbered texts
        scales: LossScales,
        optimization: Optimization,
        stage: str = "estimator",
    ) -> None:
        super().__init__(optimization)
        self.estimator, self.features, self.scales = estimator.train(), features, scales
        self.stage, self.monitor = stage, f"{stage}/valid_loss"

    def forward(self, batch: Rated) -> Tensor:
        texts, places = batch.texts.unique(return_inverse=True)
        shard, scales = RankShard(len(texts)), self.scales
        features = self.features(texts[shard.rows].cpu()).to(self.device)
        rewards = shard.gather(self.estimator(features).float()) / scales.unit
        (a, b), targets = rewards[places].unbind(1), batch.targets
        losses = []
        if (rows := batch.rated).any():
            losses.append(rows.sum() * mse_loss(a[rows], targets[rows] / scales.unit))
        if (rows := ~batch.rated & ~batch.damaged).any():
            logits = scales.logits_per_unit * a[rows], scales.logits_per_unit * b[rows]
            losses.append(rows.sum() * bradley_terry_loss(*logits, targets[rows]))
        loss = torch.stack(losses).sum() / (~batch.damaged).sum()
        if (rows := batch.damaged).any():
            loss = loss + scales.damage_weight * damage_loss(a[rows], b[rows], scales.damage_margin)
        return loss

    def training_step(self, batch: Rated) -> Tensor:
        loss = self.forward(batch) + self.estimator.penalty() / self.scales.items
        self.log(f"{self.stage}/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Rated) -> None:
        self.log(self.monitor, self.forward(batch), batch_size=len(batch.targets))
