"""Bandit learning: joining the policy, the reward and the learner."""

import inspect
from collections.abc import Iterable
from functools import partial

from pytorch_lightning import seed_everything

from hbfl.data.adaptation import AdaptationDataModule, Log
from hbfl.data.corpus import Corpus
from hbfl.learners.module import BanditLearnerModule, OffPolicyLearner, SamplingLearner
from hbfl.modeling.fit import Fitted, fit
from hbfl.pipeline.components import bind
from hbfl.pipeline.estimator_stage import EstimatorStage
from hbfl.pipeline.job import Job
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.policies import Policy
from hbfl.rewards.base import Reward, collect
from hbfl.rewards.controls import shuffled
from hbfl.runs.console import say, warn
from hbfl.runs.errors import UserError


class AdaptStage:
    """Creating the stage reads and checks its inputs; `adapt` does the work."""

    def __init__(self, job: Job, start: PolicyStage) -> None:
        self.job, self.config = job, job.settings.learner
        self.objective = bind(self.config.objective, "learner.objective")
        self.options = job.trainer_options("adapt", self.config.trainer)
        self.valid = job.inputs.corpus("adapt.valid")
        node = dict(job.settings.reward)
        self.shuffle = node.pop("shuffle", False)
        self.named_reward = self._named_reward(node)
        self.estimator: EstimatorStage | None = None
        if self.config.off_policy:
            if job.settings.data.batch_size < 2:
                raise UserError("OPL compares translations in a batch: data.batch_size must be 2+.")
            self.log = job.targets[job.targets["feedback"] == "cardinal"]
            if self.log.empty:
                raise UserError(
                    "OPL needs cardinal ratings. For pairs, use +experiment=rl_pairwise."
                )
        else:
            if self.config.k < self.config.min_k:
                raise UserError(
                    f"This learner compares a source's samples, so learner.k must be at least "
                    f"{self.config.min_k}. learner=reinforce works with one."
                )
            self.sources = job.inputs.sources("adapt.train")
            if self.named_reward is None:
                self.estimator = EstimatorStage(job, start)
        if self.config.off_policy or (self.estimator and self.estimator.given is None):
            self._report_test_overlap(job.targets["source"])

    def adapt(self, policy: Policy) -> Fitted:
        """Train `policy` in place."""
        settings = self.job.settings
        if self.estimator:
            self.named_reward = self.estimator.estimator.score
        # Seeded last, so that a run is the same whether or not earlier stages came from the cache.
        seed_everything(settings.seed, verbose=False)
        module, train = self._learner(policy)
        say(f"Adapting the policy with {self.objective.target.__name__}")
        data = AdaptationDataModule(
            train,
            self.valid,
            policy.source_ids,
            batch_size=settings.data.batch_size,
            max_tokens=self.config.max_tokens,
            seed=settings.seed,
        )
        return fit(
            module,
            data,
            self.options,
            self.job.run.tracker,
            title="Adapting",
            monitor=module.monitor,
            maximize=True,
            **settings.safeguards.model_dump(),
        )

    def _learner(self, policy: Policy) -> tuple[BanditLearnerModule, list[str] | Log]:
        settings, config, reward = self.job.settings, self.config, self.named_reward
        common = settings.policy.model_dump(include={"beam_size", "max_length_ratio"})
        common |= {"lr": config.lr, "target_lang": settings.data.target_lang}
        if config.off_policy:
            targets = self.log
            texts = targets["source"].tolist(), targets["translation"].tolist()
            reward = reward or (lambda *_: targets["target"].tolist())
            rewards = collect(shuffled(reward) if self.shuffle else reward, *texts)
            return OffPolicyLearner(policy, self.objective, **common), Log(*texts, rewards)
        assert reward is not None
        common |= config.model_dump(include={"k", "temperature", "baseline"})
        reward = shuffled(reward) if self.shuffle else reward
        return SamplingLearner(policy, self.objective, reward, **common), self.sources

    def _named_reward(self, node: dict[str, object]) -> Reward | None:
        """The reward that `reward._target_` names. Only one that asks for a corpus gets one."""
        if node.get("_target_") is None:
            if unknown := node.keys() - {"_target_"}:
                raise UserError(f"Unknown setting reward.{min(unknown)}.")
            return None
        build = bind(node, "reward")
        offered: dict[str, object] = {"target_lang": self.job.settings.data.target_lang}
        if build.wants("corpus"):
            offered["corpus"] = corpus = self._references()
            self._report_test_overlap(corpus.sources)
        is_class = inspect.isclass(build.target)
        build.check("reward", *([] if is_class else ["sources", "translations"]), **offered)
        reward: Reward = build(**offered) if is_class else partial(build, **offered)
        return reward

    def _references(self) -> Corpus:
        if not self.config.off_policy:
            return self.job.inputs.corpus("adapt.train")
        targets = self.log
        if "reference" not in targets:
            raise UserError("This reward needs references, and the ratings have no such column.")
        return Corpus(targets["source"].tolist(), targets["reference"].tolist())

    def _report_test_overlap(self, sources: Iterable[str]) -> None:
        rated = set(sources)
        overlap = sum(source in rated for source in self.job.inputs.corpus("adapt.test").sources)
        self.job.run.results["test/rated_sources"] = overlap
        if overlap:
            warn(f"Training sees ratings or references of {overlap} test sources: scores run high.")
