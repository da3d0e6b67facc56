"""Rewards that see the references. They show how much a perfect estimator could gain."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from hbfl.data.corpus import Corpus
from hbfl.data.languages import as_written
from hbfl.io import UserError
from hbfl.metrics.sacre import SacreScorer


class SentenceMetric:
    """Smoothed sentence BLEU or chrF, from 0 to 1, against all references of the source."""

    def __init__(self, corpus: Corpus, target_lang: str, metric: Literal["bleu", "chrf"]) -> None:
        language = as_written(target_lang, corpus.references)
        self.scorer = SacreScorer(metric, language, sentence_level=True)
        self.references: dict[str, list[str]] = defaultdict(list)
        for source, reference in dict.fromkeys(zip(corpus.sources, corpus.references, strict=True)):
            self.references[source].append(reference)

    def __call__(self, sources: Sequence[str], translations: Sequence[str]) -> list[float]:
        references = [self.references[source] for source in sources]
        if not all(references):
            raise UserError("This reward needs references, for data.adapt.valid too.")
        scores = self.scorer.sentence_scores(translations, [given[0] for given in references])
        for row, given in enumerate(references):
            if len(given) > 1:
                scores[row] = self.scorer.metric.sentence_score(translations[row], given).score
        return [score / 100 for score in scores]
