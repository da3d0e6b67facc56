"""BLEU, chrF and TER, equal to sacrebleu's. Those of torchmetrics differ."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from sacrebleu.metrics import base, bleu, chrf, ter

from hbfl.data.languages import find_language
from hbfl.metrics import ngrams
from hbfl.metrics.scorer import Statistics
from hbfl.runs.errors import UserError

MetricName = Literal["bleu", "chrf", "ter"]
TER_CHARACTERS = 10_000  # of a translation; at this length TER takes most of a minute
_CHINESE = {"zho", "cmn", "yue"}


def make_metric(name: MetricName, language: str, *, sentence_level: bool = False) -> base.Metric:
    """The sacrebleu metric for text in `language`, which decides how words are split."""
    code = getattr(find_language(language), "alpha_3", None)
    unspaced = code in {*_CHINESE, "jpn", "kor"}
    if name == "bleu":
        # Japanese and Korean word splitters are extras of sacrebleu; characters need none.
        tokenize = "zh" if code in _CHINESE else "char" if unspaced else "13a"
        return bleu.BLEU(tokenize=tokenize, effective_order=sentence_level, force=True)
    if name == "chrf":
        return chrf.CHRF()
    return ter.TER(normalized=unspaced, asian_support=unspaced)


def word_splitter(language: str) -> ngrams.Splitter:
    """Splits text into the words that BLEU counts."""
    metric = make_metric("bleu", language)
    assert isinstance(metric, bleu.BLEU)
    return ngrams.splitter(metric)


class SacreScorer:
    def __init__(self, name: MetricName, language: str, *, sentence_level: bool = False) -> None:
        self.metric = make_metric(name, language, sentence_level=sentence_level)
        self.metric.num_refs = 1
        self.signature = str(self.metric.get_signature())

    def statistics(self, texts: Sequence[str], references: Sequence[str]) -> Statistics:
        if len(texts) != len(references):  # sacrebleu would score the shorter prefix
            raise UserError(f"{len(texts)} translations for {len(references)} references.")
        if isinstance(self.metric, bleu.BLEU):
            return ngrams.bleu_statistics(self.metric, texts, references)
        if isinstance(self.metric, chrf.CHRF):
            return ngrams.chrf_statistics(self.metric, texts, references)
        return np.array(self.metric._extract_corpus_statistics(texts, [references]))

    def score(self, totals: Sequence[float]) -> float:
        return float(self.metric._compute_score_from_stats(list(totals)).score)

    def sentence_scores(self, texts: Sequence[str], references: Sequence[str]) -> list[float]:
        """What sacrebleu's `sentence_score` gives for each."""
        lines = list(zip(texts, references, strict=True))
        if not (distinct := list(dict.fromkeys(lines))):
            return []
        rows = self.statistics(*zip(*distinct, strict=True))
        if isinstance(self.metric, bleu.BLEU):
            values = ngrams.sentence_bleu(rows).tolist()
        else:
            values = list(map(self.score, rows.tolist()))
        scores = dict(zip(distinct, values, strict=True))
        return [scores[line] for line in lines]


def sentence_ter(texts: Sequence[str], references: Sequence[str], language: str) -> list[float]:
    """NaN where the reference is empty, or the translation too long."""
    references = [r * (len(y) <= TER_CHARACTERS) for y, r in zip(texts, references, strict=True)]
    scores = SacreScorer("ter", language).sentence_scores(texts, references)
    return [score if ref else math.nan for score, ref in zip(scores, references, strict=True)]


def length_ratio(bleu_statistics: Statistics) -> float:
    """Output words per reference word."""
    output, reference = bleu_statistics.sum(0)[:2]
    return float(output / reference) if reference else math.nan
