"""Pre-training a policy on parallel text, with dropout."""

import torch
from torch import Tensor

from hbfl.data.pretraining import Pairs
from hbfl.policies.base import Policy
from hbfl.policies.scoring import token_log_probs
from hbfl.training.optimization import Optimization, OptimizedModule
from hbfl.training.ranks import RankShard


class Seq2SeqModule(OptimizedModule):
    """Minimises the cross-entropy per target token."""

    monitor = "pretrain/valid_loss"

    def __init__(self, policy: Policy, optimization: Optimization) -> None:
        super().__init__(optimization)
        self.policy = policy.train()

    def forward(self, batch: Pairs) -> Tensor:
        shard = RankShard(len(batch.source.ids))
        source, target = (side.rows(shard.rows) for side in batch)
        rows = torch.arange(len(source.ids), device=self.device)
        return -shard.gather(token_log_probs(self.policy, source, rows, target)).mean()

    def training_step(self, batch: Pairs) -> Tensor:
        loss = self.forward(batch)
        self.log("pretrain/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Pairs) -> None:
        self.log(self.monitor, self.forward(batch), batch_size=int(batch.target.mask.sum()))
