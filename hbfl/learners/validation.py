"""Judging a policy's output while it trains, with references or without."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from hbfl.data.corpus import Corpus
from hbfl.data.languages import as_written
from hbfl.metrics.corpus import CorpusMetric
from hbfl.metrics.sacre import MetricName, SacreScorer, length_ratio, word_splitter
from hbfl.rewards.base import Reward, collect
from hbfl.rewards.features import copied_share, repeated_share

# Without references, a policy counts only while its output stays this near the starting one.
_LEAST_CHRF, _MOST_LENGTH_CHANGE = 50, 0.15


class Validation:
    """If the corpus has no references, the first output that it sees stands in for them."""

    def __init__(self, corpus: Corpus, source_lang: str, target_lang: str) -> None:
        corpus = corpus.filled() if corpus.references else corpus
        self.sources = corpus.sources
        self.anchors: list[str] = []
        self.has_references = bool(corpus.references)
        self.monitor = "valid/bleu" if self.has_references else "valid/merit"
        self.source_words = word_splitter(as_written(source_lang, self.sources))
        self.language = target_lang
        self.anchor(corpus.references)

    def anchor(self, texts: list[str]) -> None:
        if not self.anchors:
            self.anchors, self.language = texts, as_written(self.language, texts)
            self.words = word_splitter(self.language)
            self.words_per_word = self._words_per_word()

    def scores(self, texts: list[str], reward: Reward | None, step: int) -> dict[str, float]:
        self.anchor(texts)
        bleu, chrf = self._metric("bleu", texts), float(self._metric("chrf", texts).compute())
        signs = {name: float(v.mean()) for name, v in self.signs(self.sources, texts).items()}
        signs["length_ratio"] = length_ratio(bleu.statistics)
        if self.has_references:
            return {"bleu": float(bleu.compute()), "chrf": chrf, **signs}
        near = chrf >= _LEAST_CHRF and abs(signs["length_ratio"] - 1) <= _MOST_LENGTH_CHANGE
        # Near the start a reward can be believed. Without one, more training counts as better.
        merit = float(collect(reward, self.sources, texts).mean()) if reward else step
        return {"merit": merit if near or not step else -math.inf, "likeness": chrf, **signs}

    def signs(self, sources: Sequence[str], texts: Sequence[str]) -> dict[str, Tensor]:
        """The marks of a gamed reward, one value [N] per text."""
        pairs = list(zip(map(self.source_words, sources), map(self.words, texts), strict=True))
        signs = {
            "repetition": [max(0.0, repeated_share(y, 2) - repeated_share(x, 2)) for x, y in pairs],
            "copying": [copied_share(x, y, 2) for x, y in pairs],
        }
        if self.words_per_word:
            signs["length_ratio"] = [len(y) / self.words_per_word / (len(x) or 1) for x, y in pairs]
        return {name: torch.tensor(values) for name, values in signs.items()}

    def _words_per_word(self) -> float:
        """The mean length of an anchor, per word of its source."""
        pairs = zip(
            map(self.source_words, self.sources), map(self.words, self.anchors), strict=False
        )
        ratios = [len(y) / len(x) for x, y in pairs if x and y]
        return sum(ratios) / len(ratios) if ratios else 0.0

    def _metric(self, name: MetricName, texts: list[str]) -> CorpusMetric:
        # Every rank has all the texts, so syncing would count them twice.
        # Without the effective order, BLEU is always 0 for texts of under four words.
        scorer = SacreScorer(name, self.language, sentence_level=True)
        metric = CorpusMetric(scorer, sync_on_compute=False)
        metric.update(texts, self.anchors)
        return metric
