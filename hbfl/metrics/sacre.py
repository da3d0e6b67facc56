"""BLEU, chrF and TER, equal to sacrebleu's. Those of torchmetrics differ."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sacrebleu.metrics import base, bleu, chrf, ter

from hbfl.data.languages import is_unspaced, script_of
from hbfl.io import UserError
from hbfl.metrics import ngrams
from hbfl.metrics.scorer import Statistics
from hbfl.metrics.ter import edits

MetricName = Literal["bleu", "chrf", "ter"]
# Of a translation or a reference, whose product TER's time and memory grow with.
TER_CHARACTERS, TER_UNSPACED_CHARACTERS = 10_000, 2_000
_BLOCK = 500  # lines counted at a time, which stay in the processor's cache
_ONE = [["."]]  # tells a signature that there is one reference
_CHINESE, _CJK = {"Hans", "Hant", "Hani"}, {"Hans", "Hant", "Hani", "Jpan", "Kore"}


def make_metric(name: MetricName, language: str, *, sentence_level: bool = False) -> base.Metric:
    """The sacrebleu metric for text in `language`, which decides how words are split."""
    script = script_of(language)
    if name == "bleu":
        # Word splitters for the other scripts are extras or downloads; characters need none.
        by_character = script in _CJK or is_unspaced(language)
        tokenize = "zh" if script in _CHINESE else "char" if by_character else "13a"
        return bleu.BLEU(
            tokenize=tokenize, effective_order=sentence_level, force=True, references=_ONE
        )
    if name == "chrf":
        return chrf.CHRF(references=_ONE)
    return ter.TER(normalized=script in _CJK, asian_support=script in _CJK, references=_ONE)


def ter_limit(language: str) -> int:
    return TER_UNSPACED_CHARACTERS if is_unspaced(language) else TER_CHARACTERS


def check_ter_limit(lines: Sequence[str], language: str, origin: object) -> None:
    limit = ter_limit(language)
    if long := [number for number, line in enumerate(lines, 1) if len(line) > limit]:
        raise UserError(f"{origin}, line {long[0]}: TER takes at most {limit:,} characters a line.")


def word_splitter(language: str) -> ngrams.Splitter:
    """Splits text into the words that BLEU counts."""
    metric = make_metric("bleu", language)
    assert isinstance(metric, bleu.BLEU)
    return ngrams.splitter(metric)


class SacreScorer:
    def __init__(self, name: MetricName, language: str, *, sentence_level: bool = False) -> None:
        self.metric = make_metric(name, language, sentence_level=sentence_level)
        # sacrebleu's TER knows no script without spaces but those of China and Japan.
        unknown = is_unspaced(language) and script_of(language) not in _CJK
        self.spaces_out = name == "ter" and unknown
        self.signature = str(self.metric.get_signature()) + "|split:char" * self.spaces_out

    def statistics(self, texts: Sequence[str], references: Sequence[str]) -> Statistics:
        if len(texts) != len(references):  # sacrebleu would score the shorter prefix
            raise UserError(f"{len(texts)} translations for {len(references)} references.")
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(texts) or 1, _BLOCK))
        return np.concatenate([self._count(texts[rows], references[rows]) for rows in blocks])

    def _count(self, texts: Sequence[str], references: Sequence[str]) -> Statistics:
        if isinstance(metric := self.metric, bleu.BLEU):
            return ngrams.bleu_statistics(metric, texts, references)
        if isinstance(metric, chrf.CHRF):
            return ngrams.chrf_statistics(metric, texts, references)
        assert isinstance(metric, ter.TER)

        def words(text: str) -> list[str]:
            return metric.tokenizer((" ".join(text) if self.spaces_out else text).rstrip()).split()

        pairs = zip(map(words, texts), map(words, references), strict=True)
        return np.array([[edits(y, r), len(r)] for y, r in pairs], float).reshape(-1, 2)

    def score(self, totals: Sequence[Any]) -> float:
        if isinstance(metric := self.metric, bleu.BLEU):
            counts = list(totals[2:6]), list(totals[6:]), int(totals[0]), int(totals[1])
            return metric.compute_bleu(*counts, "exp", effective_order=metric.effective_order).score
        if isinstance(metric, chrf.CHRF):
            return ngrams.chrf(totals)
        return float(100 * (totals[0] / totals[1] if totals[1] else totals[0] > 0))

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
    """NaN where the reference is empty, or either text too long."""
    limit, pairs = ter_limit(language), zip(texts, references, strict=True)
    usable = {(y, r): None for y, r in pairs if r and max(len(y), len(r)) <= limit}
    scorer = SacreScorer("ter", language)
    found = scorer.sentence_scores([y for y, _ in usable], [r for _, r in usable])
    scores = dict(zip(usable, found, strict=True))
    return [scores.get(pair, math.nan) for pair in zip(texts, references, strict=True)]


def length_ratio(bleu_statistics: Statistics) -> float:
    """Output words per reference word."""
    output, reference = bleu_statistics.sum(0)[:2]
    return float(output / reference) if reference else math.nan
