"""Supervised training of a policy."""

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from hbfl.data.pretraining import Pairs
from hbfl.modeling.ranks import Share
from hbfl.modeling.trainer import adam
from hbfl.policies.base import Policy
from hbfl.policies.scoring import token_log_probs


class Seq2SeqModule(LightningModule):
    """Minimises the cross-entropy per target token."""

    monitor = "pretrain/valid_loss"

    def __init__(self, policy: Policy, lr: float) -> None:
        super().__init__()
        self.policy, self.lr = policy.train(), lr

    def forward(self, batch: Pairs) -> Tensor:
        share = Share(len(batch.source.ids))
        source, target = (side.rows(share.rows) for side in batch)
        rows = torch.arange(len(source.ids), device=self.device)
        return -share.join(token_log_probs(self.policy, source, rows, target)).mean()

    def training_step(self, batch: Pairs) -> Tensor:
        loss = self.forward(batch)
        self.log("pretrain/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Pairs) -> None:
        self.log(self.monitor, self.forward(batch), batch_size=int(batch.target.mask.sum()))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return adam(self, self.lr, betas=(0.9, 0.98))
