"""Learning from given translations. These learners never sample, so they never explore."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hbfl.data.adaptation import Log, Preferences
from hbfl.learners.module import BanditLearnerModule, frozen_copy
from hbfl.learners.objectives import effective_sample_size, opl_weights
from hbfl.modeling.products import inference
from hbfl.policies import Policy
from hbfl.policies.scoring import log_probs

Objective = Callable[[Tensor, Tensor, Tensor], Tensor]


class OffPolicyLearner(BanditLearnerModule):
    """Learns from a log of rated translations."""

    def __init__(self, policy: Policy, objective: Objective, **common: Any) -> None:
        super().__init__(policy, **common)
        self.objective = objective

    def training_step(self, batch: Log) -> Tensor:
        source = self.policy.source_batch(batch.sources)
        target = self.policy.target_batch(batch.translations)
        rows = torch.arange(len(batch.sources), device=self.device)
        log_p = log_probs(self.policy, source, rows, target)
        # A shift leaves OPL's gradient as it is, but rids equal rewards of rounding noise.
        loss = self.objective(log_p, target.lengths, batch.rewards - batch.rewards.mean())
        weights = opl_weights(log_p, target.lengths)
        self._log_training(
            loss=loss,
            reward=(weights * batch.rewards).sum(),
            effective_sample_size=effective_sample_size(weights),
            output_length=target.lengths.float().mean(),
        )
        return loss


class PreferenceLearner(BanditLearnerModule):
    """Learns from pairwise ratings, by how far each side's probability has moved."""

    def __init__(self, policy: Policy, objective: Objective, **common: Any) -> None:
        super().__init__(policy, **common)
        self.objective, self.start = objective, frozen_copy(policy)

    def training_step(self, batch: Preferences) -> Tensor:
        source = self.policy.source_batch(batch.sources)
        target = self.policy.target_batch([*batch.a, *batch.b])
        rows = torch.arange(len(batch.sources), device=self.device).repeat(2)
        with inference():
            before = log_probs(self.start, source, rows, target).view(2, -1).T
        now = log_probs(self.policy, source, rows, target).view(2, -1).T
        loss = self.objective(now, before, batch.q)
        self._log_training(loss=loss, log_ratio=(now - before).mean())
        return loss
