"""Reranking the beam by the estimator, and by its control: what the ratings add to a search."""

from torch import Tensor

from hbfl.data.languages import as_written
from hbfl.io import write_lines
from hbfl.metrics.comparison import compare
from hbfl.metrics.sacre import SacreScorer
from hbfl.pipeline.evaluation import Evaluation
from hbfl.pipeline.job import Job
from hbfl.pipeline.stage import Ref
from hbfl.policies import Policy
from hbfl.policies.rerank import NBest, choose, n_best_rewards
from hbfl.rewards import Estimator
from hbfl.runs import say

_PENALTIES = 0, 0.1, 0.25, 0.5, 1, 2  # in mean deviations of the reward among a source's outputs
_NAMES = {"test": "reranked", "baseline": "control", "p_value": "p_value_control"}


class Reranking:
    def __init__(self, job: Job, evaluation: Evaluation | None) -> None:
        self.job, self.evaluation = job, evaluation
        self.valid = job.referenced_valid
        self.announce = job.plan.add("reranking", self._seconds)

    def run(self, policy: Ref[Policy], estimator: Ref[Estimator]) -> None:
        """Tune the rank penalty on validation, and test with it."""
        self.announce()
        job, judge = self.job, estimator.view
        if (width := job.settings.policy.beam_size or policy.view.beam_size) == 1:
            say("Greedy search leaves nothing to rerank.")
            return
        penalties, gain = [0.0, 0.0], 0.0
        if self.valid.sources:
            n_best = job.searches.n_best(policy.view, self.valid.sources, width)
            tables = n_best_rewards(self.valid.sources, n_best, judge.score_with_control)
            (penalties[0], gain), (penalties[1], _) = (self._tune(n_best, t) for t in tables)
        job.run.results.update({"rerank/rank_penalty": penalties[0], "rerank/chosen": gain > 0})
        if not self.evaluation:
            return
        test, n_best = self.evaluation.test, self.evaluation.n_best(policy, width)
        tables = n_best_rewards(test.sources, n_best, judge.score_with_control)
        reranked, control = (choose(n_best, *pair) for pair in zip(tables, penalties, strict=True))
        write_lines(job.run.folder / "reranked.hyp", reranked)
        if test.references:
            against = control if judge.control_weights else None
            scores = compare(
                self.evaluation.scorers, test.references, reranked, against, test.sources
            )
            for key, value in scores.items():
                part, _, name = key.partition("/")
                if part in _NAMES and name != "unscored":
                    job.run.results[f"{_NAMES[part]}/{name}"] = value

    def _tune(self, n_best: NBest, rewards: Tensor) -> tuple[float, float]:
        """The penalty of the best validation BLEU, and its gain over the search's own choice."""
        references = self.valid.references
        language = as_written(self.job.settings.data.target_lang, references)
        scorer = SacreScorer("bleu", language, sentence_level=True)

        def bleu(texts: list[str]) -> float:
            return scorer.score(scorer.statistics(texts, references).sum(0).tolist())

        unit = float((rewards - rewards.nanmean(1, keepdim=True)).abs().nanmean())
        score, penalty = max(
            (bleu(choose(n_best, rewards, p * unit)), p * unit) for p in _PENALTIES
        )
        return penalty, score - bleu([texts[0] for texts in n_best])

    def _seconds(self) -> float:
        valid, forecast = self.valid.sources, self.job.forecast
        sources = valid + (self.evaluation.test.sources if self.evaluation else [])
        if (width := forecast.beam_size) == 1:
            return 0
        return forecast.translating(valid, len(valid)) + forecast.estimating(
            sources, len(sources) * width
        )
