"""Learning from the policy's own samples."""

from typing import Any

import torch
from torch import Tensor

from hbfl.learners.baselines import RunningMean
from hbfl.learners.module import BanditLearnerModule, frozen_copy
from hbfl.learners.objectives import SampledObjective
from hbfl.learners.penalties import Penalties
from hbfl.modeling.products import inference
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
        source = self.policy.source_batch(sources)
        rows = torch.arange(len(sources), device=self.device).repeat_interleave(self.k)
        samples = sample(self.policy, source, self.k, self.temperature, self.max_length_ratio)
        sequences = samples.tokens.unpad()
        texts = [x for x in sources for _ in range(self.k)], self.policy.detokenize(sequences)
        rewards = collect(self.reward, *texts).to(self.device).view(-1, self.k)

        signs = self.validation.signs(*texts)
        signs["unfinished"] = torch.tensor([float(ids[-1] != self.policy.eos) for ids in sequences])
        if self.start:
            with inference():
                before = log_probs(self.start, source, rows, samples.tokens, self.temperature)
            signs["kl"] = samples.log_probs - before
        signs = {name: values.to(self.device).view(-1, self.k) for name, values in signs.items()}
        guarded = self.penalties(rewards, signs)
        baseline = self.baseline(guarded) if self.baseline else rewards.new_zeros(())

        drawn = samples.tokens, self.temperature, samples.log_probs
        log_p = log_probs(self.policy, source, rows, *drawn).view(-1, self.k)
        loss = self.objective(log_p, guarded - baseline)
        self._log_training(
            loss=loss,
            reward=rewards.mean(),
            baseline=baseline,
            entropy=samples.entropy,
            output_length=samples.tokens.lengths.float().mean(),
            **{name: values.mean() for name, values in signs.items()},
        )
        return loss
