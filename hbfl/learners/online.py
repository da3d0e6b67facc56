"""Learning from the policy's own samples."""

from typing import Any

import torch
from torch import Tensor

from hbfl.learners.baselines import RunningMean
from hbfl.learners.module import BanditLearnerModule, frozen_copy
from hbfl.learners.objectives import SampledObjective
from hbfl.learners.penalties import Penalties
from hbfl.modeling.products import inference
from hbfl.modeling.ranks import Share
from hbfl.policies import Policy
from hbfl.policies.sampling import sample
from hbfl.policies.scoring import log_probs
from hbfl.rewards.base import Reward, collect


class SamplingLearner(BanditLearnerModule):
    """Draws k translations per source from p_tau, and learns from their rewards."""

    reward: Reward

    def __init__(
        self,
        policy: Policy,
        objective: SampledObjective,
        reward: Reward,
        *,
        k: int,
        temperature: float,
        baseline: bool = True,
        penalties: Penalties | None = None,
        **common: Any,
    ) -> None:
        super().__init__(policy, **common)
        self.objective, self.reward, self.k, self.temperature = objective, reward, k, temperature
        self.baseline = RunningMean() if baseline else None
        self.penalties = penalties or Penalties()
        self.start = frozen_copy(policy) if self.penalties.kl else None

    def training_step(self, sources: list[str]) -> Tensor:
        share = Share(len(sources))
        own = self._explore(sources[share.rows])
        signs = {name: share.join(v.to(self.device).view(-1, self.k)) for name, v in own.items()}
        log_p, rewards = signs.pop("log_p"), signs["reward"]
        guarded = self.penalties(rewards, signs)
        baseline = self.baseline(guarded) if self.baseline else rewards.new_zeros(())
        loss = self.objective(log_p, guarded - baseline)
        self._log_training(
            loss=loss,
            baseline=baseline,
            entropy=-log_p.sum() / signs["output_length"].sum(),
            **{name: values.mean() for name, values in signs.items()},
        )
        return loss

    def validation_step(self, sources: list[str]) -> dict[str, float]:
        scores = super().validation_step(sources)
        self.penalties.correct_aim(scores["length_ratio"])
        return scores

    def _explore(self, sources: list[str]) -> dict[str, Tensor]:
        """For each of k samples per source: log p_tau, the reward, and the signs of gaming it."""
        source = self.policy.source_batch(sources)
        rows = torch.arange(len(sources), device=self.device).repeat_interleave(self.k)
        tokens, known = sample(self.policy, source, self.k, self.temperature, self.max_length_ratio)
        sequences = tokens.unpad()
        texts = [x for x in sources for _ in range(self.k)], self.policy.detokenize(sequences)
        found = self.validation.signs(*texts) | {
            "reward": collect(self.reward, *texts),
            "unfinished": torch.tensor(
                [float(not self.policy.has_ended(ids)) for ids in sequences]
            ),
            "output_length": tokens.lengths.float(),
        }
        if self.start:
            with inference():
                found["kl"] = known - log_probs(self.start, source, rows, tokens, self.temperature)
        found["log_p"] = log_probs(self.policy, source, rows, tokens, self.temperature, known)
        return found
