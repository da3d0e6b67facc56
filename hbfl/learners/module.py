"""Adapting a policy from rewards. References appear in `validation_step` and nowhere else."""

from collections.abc import Callable
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from hbfl.data.adaptation import Log
from hbfl.learners.baselines import RunningMean
from hbfl.learners.objectives import SampledObjective, effective_sample_size, opl_weights
from hbfl.metrics.corpus import CorpusMetric, length_ratio
from hbfl.modeling.fit import adam
from hbfl.policies import Policy, translate
from hbfl.policies.sampling import sample
from hbfl.policies.scoring import log_probs
from hbfl.rewards.base import Reward, collect


class BanditLearnerModule(LightningModule):
    """Validation and optimiser. Subclasses say where translations and rewards come from."""

    monitor = "valid/bleu"

    def __init__(
        self,
        policy: Policy,
        *,
        lr: float,
        target_lang: str,
        beam_size: int | None = None,
        max_length_ratio: float = 2.0,
    ) -> None:
        super().__init__()
        self.policy, self.lr, self.target_lang = policy, lr, target_lang
        self.beam_size, self.max_length_ratio = beam_size, max_length_ratio
        policy.disable_dropout()

    def validation_step(self, batch: tuple[list[str], list[str]]) -> None:
        sources, references = batch
        texts = translate(self.policy, sources, self.beam_size, self.max_length_ratio).texts
        bleu, chrf = CorpusMetric("bleu", self.target_lang), CorpusMetric("chrf", self.target_lang)
        bleu.update(texts, references)
        chrf.update(texts, references)
        scores = {
            "bleu": float(bleu.compute()),
            "chrf": float(chrf.compute()),
            "length_ratio": length_ratio(bleu),
        }
        self.log_dict({f"valid/{name}": v for name, v in scores.items()}, batch_size=1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # MRT's alpha makes gradients about 1,000 times smaller, so Adam's eps shrinks with them.
        return adam(self.policy, self.lr, eps=1e-11)

    def _log_training(self, **values: Tensor) -> None:
        for name, value in values.items():
            self.log(f"train/{name}", value.detach(), prog_bar=name == "reward", batch_size=1)


class OffPolicyLearner(BanditLearnerModule):
    """Learns from the log of rated translations. It never samples, so it never explores."""

    def __init__(
        self, policy: Policy, objective: Callable[[Tensor, Tensor, Tensor], Tensor], **common: Any
    ) -> None:
        super().__init__(policy, **common)
        self.objective = objective

    def training_step(self, batch: Log) -> Tensor:
        source = self.policy.source_batch(batch.sources)
        target = self.policy.target_batch(batch.translations)
        rows = torch.arange(len(batch.sources), device=self.device)
        log_p = log_probs(self.policy, source, rows, target)
        # A shift leaves the gradient as it is, but rids equal rewards of rounding noise.
        loss = self.objective(log_p, target.lengths, batch.rewards - batch.rewards.mean())
        weights = opl_weights(log_p, target.lengths)
        self._log_training(
            loss=loss,
            reward=(weights * batch.rewards).sum(),
            effective_sample_size=effective_sample_size(weights),
            output_length=target.lengths.float().mean(),
        )
        return loss


class SamplingLearner(BanditLearnerModule):
    """Draws k translations per source from p_tau, and learns from their rewards."""

    def __init__(
        self,
        policy: Policy,
        objective: SampledObjective,
        reward: Reward,
        *,
        k: int,
        temperature: float,
        baseline: bool = True,
        **common: Any,
    ) -> None:
        super().__init__(policy, **common)
        self.objective, self.reward, self.k, self.temperature = objective, reward, k, temperature
        self.baseline = RunningMean() if baseline else None

    def training_step(self, sources: list[str]) -> Tensor:
        source = self.policy.source_batch(sources)
        samples = sample(self.policy, source, self.k, self.temperature, self.max_length_ratio)
        texts = self.policy.detokenize(samples.tokens.unpad())
        repeated = [text for text in sources for _ in range(self.k)]
        rewards = collect(self.reward, repeated, texts).to(self.device).view(-1, self.k)
        baseline = self.baseline(rewards) if self.baseline else rewards.new_zeros(())

        rows = torch.arange(len(sources), device=self.device).repeat_interleave(self.k)
        log_p = log_probs(
            self.policy, source, rows, samples.tokens, self.temperature, samples.log_probs
        )
        loss = self.objective(log_p.view(-1, self.k), rewards - baseline)
        self._log_training(
            loss=loss,
            reward=rewards.mean(),
            baseline=baseline,
            entropy=samples.entropy,
            output_length=samples.tokens.lengths.float().mean(),
        )
        return loss
