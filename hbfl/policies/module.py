"""Supervised training of a policy."""

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from hbfl.data.pretraining import Pairs
from hbfl.policies.base import Policy


class Seq2SeqModule(LightningModule):
    """Minimises the cross-entropy per target token."""

    monitor = "pretrain/valid_loss"

    def __init__(self, policy: Policy, lr: float) -> None:
        super().__init__()
        self.policy, self.lr = policy.train(), lr

    def forward(self, batch: Pairs) -> Tensor:
        source, target = batch
        rows = torch.arange(len(source.ids), device=self.device)
        logits = self.policy.logits(self.policy.encode(source), rows, target)
        return torch.nn.functional.cross_entropy(logits.float(), target.ids[target.mask])

    def training_step(self, batch: Pairs) -> Tensor:
        loss = self.forward(batch)
        self.log("pretrain/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Pairs) -> None:
        self.log(self.monitor, self.forward(batch), batch_size=int(batch.target.mask.sum()))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=self.lr, betas=(0.9, 0.98))
