"""Learning from the policy's own samples."""

import pandas as pd
import torch
from torch import Tensor

from hbfl.kernels.linear import inference
from hbfl.learners.baselines import RunningMean
from hbfl.learners.module import BanditLearnerModule, LearnerSetup, reference_policy
from hbfl.learners.penalties import Penalties
from hbfl.policies import Policy
from hbfl.policies.sampling import sample
from hbfl.policies.scoring import log_probs
from hbfl.rewards.base import Reward, collect
from hbfl.training.ranks import RankShard


class OnPolicyLearner(BanditLearnerModule):
    """Draws k translations per source from p_tau, and learns from their rewards."""

    learns_from = "samples"
    reward: Reward

    def __init__(
        self,
        policy: Policy,
        setup: LearnerSetup,
        reward: Reward,
        penalties: Penalties,
        *,
        k: int,
        temperature: float,
        baseline: bool,
    ) -> None:
        super().__init__(policy, setup)
        self.reward, self.penalties, self.k, self.temperature = reward, penalties, k, temperature
        self.baseline = RunningMean() if baseline else None
        self.reference = reference_policy(policy) if penalties.kl else None

    @staticmethod
    def dataset(items: pd.DataFrame, reward: Reward) -> list[str]:
        return items["source"].tolist()

    def training_step(self, sources: list[str]) -> Tensor:
        shard = RankShard(len(sources))
        own = self._rollout(sources[shard.rows])
        diagnostics = {n: shard.gather(v.to(self.device).view(-1, self.k)) for n, v in own.items()}
        log_p, rewards = diagnostics.pop("log_p"), diagnostics["reward"]
        shaped = self.penalties(rewards, diagnostics)
        baseline = self.baseline(shaped) if self.baseline else rewards.new_zeros(())
        loss = self.objective(log_p, shaped - baseline)
        self._log_training(
            loss=loss,
            baseline=baseline,
            entropy=-log_p.sum() / diagnostics["output_length"].sum(),
            **{name: values.mean() for name, values in diagnostics.items()},
        )
        return loss

    def validation_step(self, sources: list[str]) -> dict[str, float]:
        scores = super().validation_step(sources)
        self.penalties.update_target(scores["length_ratio"])
        return scores

    def _rollout(self, sources: list[str]) -> dict[str, Tensor]:
        """For each of k samples per source: log p_tau, the reward, and the diagnostics."""
        source = self.policy.source_batch(sources)
        rows = torch.arange(len(sources), device=self.device).repeat_interleave(self.k)
        tokens, known = sample(self.policy, source, self.k, self.temperature, self.max_length_ratio)
        sequences = tokens.unpad()
        texts = [x for x in sources for _ in range(self.k)], self.policy.detokenize(sequences)
        found = self.validation.diagnostics(*texts) | {
            "reward": collect(self.reward, *texts),
            "unfinished": 1.0 - torch.tensor(list(map(self.policy.has_ended, sequences))).float(),
            "output_length": tokens.lengths.float(),
        }
        scored = source, rows, tokens, self.temperature
        if self.reference:
            with inference():
                found["kl"] = known - log_probs(self.reference, *scored)
        found["log_p"] = log_probs(self.policy, *scored, known)
        return found
