"""Learning from given translations. These learners never sample, so they never explore."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hbfl.data.adaptation import Log, Preferences
from hbfl.learners.module import BanditLearnerModule, frozen_copy
from hbfl.learners.objectives import effective_sample_size, likelihood, opl_weights
from hbfl.modeling.products import inference
from hbfl.modeling.ranks import Share
from hbfl.policies import Policy
from hbfl.policies.scoring import log_probs

Objective = Callable[[Tensor, Tensor, Tensor], Tensor]

_LEAST_SCALE = 0.05  # so that small weights learn too, and LoRA's, which start at 0


class OffPolicyLearner(BanditLearnerModule):
    """Learns from a log of rated translations."""

    def __init__(self, policy: Policy, objective: Objective, **common: Any) -> None:
        super().__init__(policy, **common)
        self.objective = objective

    def training_step(self, batch: Log) -> Tensor:
        log_p, lengths = _score(self.policy, batch)
        # A shift leaves OPL's gradient as it is, but rids equal rewards of rounding noise.
        loss = self.objective(log_p, lengths, batch.rewards - batch.rewards.mean())
        weights = opl_weights(log_p, lengths)
        self._log_training(
            loss=loss,
            reward=(weights * batch.rewards).sum(),
            effective_sample_size=effective_sample_size(weights),
            output_length=lengths.float().mean(),
        )
        return loss


class ImitationLearner(BanditLearnerModule):
    """Learns to give the logged translations, whatever their rewards."""

    prefix = "imitation/"

    def training_step(self, batch: Log) -> Tensor:
        loss = likelihood(*_score(self.policy, batch), batch.rewards)
        self._log_training(loss=loss)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Steps relative to each matrix's scale, which varies 300-fold within T5 alone."""
        weights = [weight for weight in self.policy.parameters() if weight.requires_grad]
        return torch.optim.Adafactor(weights, self.lr, eps=(None, _LEAST_SCALE))


class PreferenceLearner(BanditLearnerModule):
    """Learns from pairwise ratings, by how far each side's probability has moved."""

    def __init__(self, policy: Policy, objective: Objective, **common: Any) -> None:
        super().__init__(policy, **common)
        self.objective, self.start = objective, frozen_copy(policy)

    def training_step(self, batch: Preferences) -> Tensor:
        share = Share(len(batch.sources))
        source = self.policy.source_batch(batch.sources[share.rows])
        target = self.policy.target_batch([*batch.a[share.rows], *batch.b[share.rows]])
        rows = torch.arange(len(source.ids), device=self.device).repeat(2)
        with inference():
            before = share.join(log_probs(self.start, source, rows, target).view(2, -1).T)
        now = share.join(log_probs(self.policy, source, rows, target).view(2, -1).T)
        loss = self.objective(now, before, batch.q)
        self._log_training(loss=loss, log_ratio=(now - before).mean())
        return loss


def _score(policy: Policy, batch: Log) -> tuple[Tensor, Tensor]:
    """log p [B] and the lengths [B] of the logged translations."""
    share = Share(len(batch.sources))
    source = policy.source_batch(batch.sources[share.rows])
    target = policy.target_batch(batch.translations[share.rows])
    rows = torch.arange(len(source.ids), device=policy.device)
    return share.join(log_probs(policy, source, rows, target)), share.join(target.lengths)
