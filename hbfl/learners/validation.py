"""Judging a policy's output while it trains, with references or without."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from hbfl.data.corpus import Corpus
from hbfl.data.languages import as_written
from hbfl.metrics.sacre import SacreScorer, length_ratio, word_splitter
from hbfl.rewards.base import Reward, collect
from hbfl.rewards.features import copied_share, repeated_share


class Validation:
    """If the corpus has no references, the first output that it sees serves as pseudo-references.

    A policy then counts only while it stays within `min_chrf` and `max_length_change` of those.
    """

    def __init__(
        self,
        corpus: Corpus,
        source_lang: str,
        target_lang: str,
        min_chrf: float = 0.0,
        max_length_change: float = math.inf,
    ) -> None:
        self.sources, self.has_references = corpus.sources, bool(corpus.references)
        self.min_chrf, self.max_length_change = min_chrf, max_length_change
        self.monitor = "valid/bleu" if self.has_references else "valid/guarded_reward"
        self.source_words = word_splitter(as_written(source_lang, self.sources))
        self.language = target_lang
        self.set_references(corpus.references)

    def set_references(self, texts: list[str]) -> None:
        self.references, self.language = texts, as_written(self.language, texts)
        self.words = word_splitter(self.language)
        pairs = zip(map(self.source_words, self.sources), map(self.words, texts), strict=False)
        ratios = [len(y) / len(x) for x, y in pairs if x and y]
        self.words_per_word = sum(ratios) / len(ratios) if ratios else 0.0

    def scores(self, texts: list[str], reward: Reward | None, step: int) -> dict[str, float]:
        if not self.references:
            self.set_references(texts)
        # Without the effective order, BLEU is always 0 for texts of under four words.
        bleu = SacreScorer("bleu", self.language, sentence_level=True)
        counts, chrf = bleu.statistics(texts, self.references), SacreScorer("chrf", self.language)
        similarity = chrf.score(chrf.statistics(texts, self.references).sum(0).tolist())
        found = {name: float(v.mean()) for name, v in self.diagnostics(self.sources, texts).items()}
        found["length_ratio"] = length_ratio(counts)
        if self.has_references:
            return {"bleu": bleu.score(counts.sum(0).tolist()), "chrf": similarity, **found}
        change = abs(found["length_ratio"] - 1)
        near = similarity >= self.min_chrf and change <= self.max_length_change
        # Near the start a reward can be believed. Without one, more training counts as better.
        mean = float(collect(reward, self.sources, texts).mean()) if reward else step
        guarded = mean if near or not step else -math.inf
        return {"guarded_reward": guarded, "chrf_to_start": similarity, **found}

    def diagnostics(self, sources: Sequence[str], texts: Sequence[str]) -> dict[str, Tensor]:
        """What reward hacking shows in, one value [N] per text."""
        pairs = list(zip(map(self.source_words, sources), map(self.words, texts), strict=True))
        found = {
            "repetition": [max(0.0, repeated_share(y, 2) - repeated_share(x, 2)) for x, y in pairs],
            "copying": [copied_share(x, y, 2) for x, y in pairs],
        }
        if self.words_per_word:
            found["length_ratio"] = [len(y) / self.words_per_word / (len(x) or 1) for x, y in pairs]
        return {name: torch.tensor(values) for name, values in found.items()}
