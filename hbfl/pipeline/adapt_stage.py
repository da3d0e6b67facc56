"""Bandit learning: joining the policy, the reward and the learner."""

from random import Random

import pandas as pd
from pytorch_lightning import seed_everything

from hbfl.data.adaptation import AdaptationDataModule, Log, Preferences
from hbfl.data.corpus import Corpus
from hbfl.data.leaks import Seen
from hbfl.learners.module import BanditLearnerModule
from hbfl.learners.offline import OffPolicyLearner, PreferenceLearner
from hbfl.learners.online import SamplingLearner
from hbfl.learners.penalties import Penalties
from hbfl.learners.validation import Validation
from hbfl.modeling.fit import Choice, Fitted, fit
from hbfl.pipeline.components import bind
from hbfl.pipeline.estimator_stage import EstimatorStage
from hbfl.pipeline.imitation_stage import ImitationStage
from hbfl.pipeline.job import Job
from hbfl.pipeline.named_reward import named_reward
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.policies import Policy
from hbfl.policies.lora import lora
from hbfl.rewards.base import collect
from hbfl.rewards.controls import shuffled
from hbfl.runs.console import say, warn
from hbfl.runs.errors import UserError
from hbfl.runs.writing import PROGRESS

_WATCHED = 200  # training sources that stand in for a missing validation set


class AdaptStage:
    """Creating the stage reads and checks its inputs; `adapt` does the work."""

    def __init__(self, job: Job, start: PolicyStage) -> None:
        self.job, self.config, settings = job, job.settings.learner, job.settings
        self.objective = bind(self.config.objective, "learner.objective")
        self.options = job.trainer_options("adapt", self.config.trainer)
        self.items = self._items()
        self.reward, self.estimator = named_reward(job, self._references), None
        if self.reward and self.config.learns_from in ("preferences", "references"):
            raise UserError(f"This learner learns from {self.config.learns_from}, not a reward.")
        if self.config.learns_from == "samples" and self.reward is None:
            self.estimator = EstimatorStage(job, start)
        elif settings.estimator.checkpoint:
            say("This learner or reward takes no estimator, so estimator.checkpoint goes unused.")
        languages = settings.data.source_lang, settings.data.target_lang
        self.validation = Validation(self._validation_corpus(), *languages)
        self.imitation = ImitationStage(job, start, self.validation) if self._imitates() else None

    def adapt(self, policy: Policy) -> bool:
        """Train `policy` in place, and say whether it has changed."""
        seen = Seen.of([*self.items["source"], *self.validation.sources])
        if self.estimator:  # first, as it may learn from the starting policy's samples
            estimator = self.estimator.estimator
            self.reward, seen = estimator.score, seen | estimator.seen
        rho = self.job.run.results.get("estimator/spearman_human")
        unguarded = self.job.settings.safeguards.keep_best and not self.validation.has_references
        if unguarded and isinstance(rho, float) and rho <= 0:
            raise UserError(
                f"The estimator does no better than chance (Spearman's rho {rho:.2f}), and without "
                "references for data.adapt.valid nothing would stop it from harming the model. "
                "Collect more ratings, or give such references."
            )
        policy.seen |= seen | Seen.of(self.imitation.texts["source"] if self.imitation else [])
        imitated = bool(self.imitation and self.imitation.apply(policy))
        slowdown = self.job.settings.imitation.slowdown if imitated else 1
        fitted = self._fit(policy, self.config.lr / slowdown)
        self.job.run.results.update(fitted._asdict())
        if fitted.best_step:
            say(f"Keeping the policy from step {fitted.best_step} of {fitted.steps}.")
        else:
            start = "imitating" if imitated else "starting"
            say(f"No step beat the {start} policy on validation, so that is the one kept.")
        return imitated or fitted.best_step > 0

    def _imitates(self) -> bool:
        settings = self.job.settings
        if not settings.imitation.enabled:
            return False
        own_ratings = settings.data.name != "custom" and not settings.estimator.checkpoint
        constant = settings.reward.get("_target_") == "hbfl.rewards.controls.constant"
        obstacles = {
            "no ratings are given": not (settings.ratings.files or own_ratings),
            "a constant reward prefers no translation": constant,
            "only validation references show if it helps": not self.validation.has_references,
        }
        if reason := next(filter(obstacles.get, obstacles), None):
            say(f"Imitation is left out: {reason}.")
        return not reason

    def _fit(self, policy: Policy, lr: float) -> Fitted:
        settings = self.job.settings
        # Seeded last, so that a run is the same whether or not earlier stages came from the cache.
        seed_everything(settings.seed, verbose=False)
        say(f"Adapting the policy with {self.objective.target.__name__}")
        with lora(policy, settings.policy.lora):
            module, train = self._learner(policy, lr)
            data = AdaptationDataModule(
                train,
                self.validation.sources,
                policy.source_ids,
                batch_size=settings.data.batch_size,
                max_tokens=self.config.max_tokens,
                seed=settings.seed,
            )
            guards = settings.safeguards.model_dump(include=set(Choice._fields))
            choice = Choice(module.monitor, maximize=True, **guards)
            run, state = self.job.run, self.job.run.folder / PROGRESS / "adapt.pt"
            return fit(
                module, data, self.options, run.tracker, choice, title="Adapting", state=state
            )

    def _items(self) -> pd.DataFrame:
        """What there is to train on: each `source`, with whatever else the learner takes."""
        job, kind = self.job, self.config.learns_from
        if kind == "samples":
            if self.config.k < self.config.min_k:
                raise UserError(
                    f"This learner compares a source's samples, so learner.k must be at least "
                    f"{self.config.min_k}. learner=reinforce works with one."
                )
            return pd.DataFrame({"source": job.training_sources})
        if kind == "references":
            corpus = self._references()
            return pd.DataFrame(
                {"source": corpus.sources, "translation": corpus.references, "target": 1.0}
            )
        if kind == "ratings" and job.settings.data.batch_size < 2:
            raise UserError("OPL compares translations in a batch: data.batch_size must be 2+.")
        feedback = "cardinal" if kind == "ratings" else "pairwise"
        rows = job.targets[job.targets["feedback"] == feedback]
        if rows.empty:
            raise UserError(f"This learner needs {feedback} ratings. Try +experiment=recommended.")
        return rows

    def _references(self) -> Corpus:
        if self.config.learns_from != "ratings":
            return self.job.corpus("train")
        if "reference" not in self.items:
            raise UserError("This reward needs references, and the ratings have no such column.")
        return Corpus(self.items["source"].tolist(), self.items["reference"].tolist())

    def _validation_corpus(self) -> Corpus:
        if self.job.inputs.has_corpus("adapt.valid"):
            corpus = self.job.corpus("valid", need_references=False)
        else:
            sources = sorted(set(self.items["source"]) - {""})
            corpus = Corpus(Random(0).sample(sources, min(len(sources), _WATCHED)), [])
        if not corpus.references:
            warn("No validation references: training stops once outputs stray from the start's.")
        return corpus

    def _learner(
        self, policy: Policy, lr: float
    ) -> tuple[BanditLearnerModule, list[str] | Log | Preferences]:
        settings, config, items = self.job.settings, self.config, self.items
        common = settings.policy.decoding
        common |= {"lr": lr, "validation": self.validation}
        reward = self.reward or (lambda *_: items["target"].tolist())
        reward = shuffled(reward) if settings.reward.get("shuffle") else reward
        sources = items["source"].tolist()
        if config.learns_from == "samples":
            common |= config.model_dump(include={"k", "temperature", "baseline"})
            weights = settings.safeguards.model_dump(include={"kl", "length", "degenerate"})
            common["penalties"] = Penalties(**weights)
            return SamplingLearner(policy, self.objective, reward, **common), sources
        if config.learns_from == "preferences":
            a, b = items["translation_a"].tolist(), items["translation_b"].tolist()
            pairs = Preferences(sources, a, b, collect(reward, sources, a))
            return PreferenceLearner(policy, self.objective, **common), pairs
        texts = items["translation"].tolist()
        log = Log(sources, texts, collect(reward, sources, texts))
        return OffPolicyLearner(policy, self.objective, **common), log
