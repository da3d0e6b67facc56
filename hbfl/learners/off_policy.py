"""Learning from given translations. These learners never sample, so they never explore."""

import pandas as pd
import torch
from torch import Tensor

from hbfl.data.adaptation import BanditLog, Preferences
from hbfl.kernels.linear import inference
from hbfl.learners.module import BanditLearnerModule, LearnerSetup, reference_policy
from hbfl.learners.objectives import effective_sample_size, opl_weights
from hbfl.policies import Policy
from hbfl.policies.scoring import log_probs
from hbfl.rewards.base import Reward, collect
from hbfl.training.ranks import RankShard


class SupervisedLearner(BanditLearnerModule):
    """SFT, on references or on well-rated translations."""

    learns_from, takes_reward = "references", False

    def training_step(self, batch: BanditLog) -> Tensor:
        loss = self.objective(*_score(self.policy, batch), batch.rewards)
        self._log_training(loss=loss)
        return loss


class OffPolicyLearner(BanditLearnerModule):
    """Learns from a log of rated translations."""

    learns_from = "ratings"

    def training_step(self, batch: BanditLog) -> Tensor:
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


class PreferenceLearner(BanditLearnerModule):
    """Learns from pairwise ratings, by each side's log-ratio to the reference policy."""

    learns_from, takes_reward = "preferences", False

    def __init__(self, policy: Policy, setup: LearnerSetup) -> None:
        super().__init__(policy, setup)
        self.reference = reference_policy(policy)

    @staticmethod
    def dataset(items: pd.DataFrame, reward: Reward) -> Preferences:
        sources, a, b = items[["source", "translation_a", "translation_b"]].to_numpy().T.tolist()
        return Preferences(sources, a, b, collect(reward, sources, a))

    def training_step(self, batch: Preferences) -> Tensor:
        shard = RankShard(len(batch.sources))
        source = self.policy.source_batch(batch.sources[shard.rows])
        target = self.policy.target_batch([*batch.a[shard.rows], *batch.b[shard.rows]])
        rows = torch.arange(len(source.ids), device=self.device).repeat(2)
        with inference():
            before = shard.gather(log_probs(self.reference, source, rows, target).view(2, -1).T)
        now = shard.gather(log_probs(self.policy, source, rows, target).view(2, -1).T)
        loss = self.objective(now, before, batch.q)
        self._log_training(loss=loss, log_ratio=(now - before).mean())
        return loss


def _score(policy: Policy, batch: BanditLog) -> tuple[Tensor, Tensor]:
    """log p [B] and the lengths [B] of the logged translations."""
    shard = RankShard(len(batch.sources))
    source = policy.source_batch(batch.sources[shard.rows])
    target = policy.target_batch(batch.translations[shard.rows])
    rows = torch.arange(len(source.ids), device=policy.device)
    return shard.gather(log_probs(policy, source, rows, target)), shard.gather(target.lengths)
