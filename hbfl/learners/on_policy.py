"""Learning from the policy's own translations: its samples, or the n best of its beam."""

from itertools import cycle, islice

import pandas as pd
import torch
from torch import Tensor

from hbfl.data.tokens import Tokens
from hbfl.io import Diverged
from hbfl.kernels.linear import inference
from hbfl.learners.baselines import RunningMean
from hbfl.learners.module import BanditLearnerModule, LearnerSetup, reference_policy
from hbfl.learners.penalties import Penalties
from hbfl.policies import Policy
from hbfl.policies.sampling import sample
from hbfl.policies.scoring import log_probs
from hbfl.policies.search import beam_search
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
        lengths = diagnostics["output_length"]
        loss = self.objective(log_p, shaped - baseline, lengths=lengths)
        self._log_training(
            loss=loss,
            baseline=baseline,
            entropy=-log_p.sum() / lengths.sum(),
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
        tokens, known = self._candidates(source)
        sequences = tokens.unpad()
        texts = [x for x in sources for _ in range(self.k)], self.policy.detokenize(sequences)
        found = self.validation.diagnostics(*texts) | {
            "reward": collect(self.reward, *texts),
            "unfinished": 1.0 - torch.tensor(list(map(self.policy.has_ended, sequences))).float(),
            "output_length": tokens.lengths.float(),
        }
        scored = source, rows, tokens, self.temperature
        found["log_p"] = log_probs(self.policy, *scored, known)
        if self.reference:
            with inference():
                found["kl"] = found["log_p"] - log_probs(self.reference, *scored)
        return found

    def _candidates(self, source: Tokens) -> tuple[Tokens, Tensor | None]:
        """k translations of each source, and their log p_tau if finding them gives it."""
        return sample(self.policy, source, self.k, self.temperature, self.max_length_ratio)


class NBestLearner(OnPolicyLearner):
    """Takes the k best of a beam in place of samples: the outputs that a search chooses among."""

    learns_from = "n_best"

    def _candidates(self, source: Tokens) -> tuple[Tokens, None]:
        found = beam_search(self.policy, source, self.k, self.max_length_ratio, self.k)
        if not all(found):
            raise Diverged("The model's probabilities are not finite.")
        filled = [ids for ranked in found for ids in islice(cycle(ranked), self.k)]
        return Tokens.pad(filled, self.device), None
