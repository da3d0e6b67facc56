"""Fitting an estimator to ratings."""

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from hbfl.data.ratings import Rated
from hbfl.rewards.base import Estimator
from hbfl.rewards.losses import bradley_terry_loss, mse_loss


class RewardEstimatorModule(LightningModule):
    """The MSE loss for batches of single translations, the Bradley-Terry loss for pairs."""

    monitor = "estimator/valid_loss"

    def __init__(self, estimator: Estimator, lr: float) -> None:
        super().__init__()
        self.estimator, self.lr = estimator.train(), lr

    def forward(self, batch: Rated) -> Tensor:
        """Rewards [batch, sides]."""
        rewards: Tensor = self.estimator(batch.features.flatten(0, 1))
        return rewards.float().view(batch.features.shape[:2])

    def loss(self, batch: Rated) -> Tensor:
        rewards = self.forward(batch)
        if rewards.shape[1] == 1:
            return mse_loss(rewards[:, 0], batch.targets)
        return bradley_terry_loss(rewards[:, 0], rewards[:, 1], batch.targets)

    def training_step(self, batch: Rated) -> Tensor:
        loss = self.loss(batch)
        self.log("estimator/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Rated) -> None:
        self.log(self.monitor, self.loss(batch), batch_size=len(batch.targets))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam((p for p in self.parameters() if p.requires_grad), lr=self.lr)
