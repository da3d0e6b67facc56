"""BLEU, chrF and TER as torchmetrics. sacrebleu computes them; torchmetrics' own differ."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from sacrebleu.metrics import base, bleu, chrf, ter
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.data import dim_zero_cat

from hbfl.data.languages import find_language
from hbfl.runs.errors import UserError

MetricName = Literal["bleu", "chrf", "ter"]
_CHINESE = {"zho", "cmn", "yue"}


def make_scorer(name: MetricName, language: str, *, sentence_level: bool = False) -> base.Metric:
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


def sentence_ter(texts: Sequence[str], references: Sequence[str], language: str) -> list[float]:
    """NaN where the reference is empty."""
    scorer, lines = make_scorer("ter", language), list(zip(texts, references, strict=True))
    scores = {(y, ref): scorer.sentence_score(y, [ref]).score for y, ref in set(lines) if ref}
    return [scores.get(line, math.nan) for line in lines]


class CorpusMetric(Metric):
    """A corpus score from 0 to 100. It keeps each sentence's statistics, for significance tests."""

    full_state_update = False
    rows: list[Tensor]

    def __init__(self, name: MetricName, language: str = "en") -> None:
        super().__init__()
        self.scorer = make_scorer(name, language)
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, translations: Sequence[str], references: Sequence[str]) -> None:
        if len(translations) != len(references):  # sacrebleu would score the shorter prefix
            raise UserError(f"{len(translations)} translations for {len(references)} references.")
        statistics = self.scorer._extract_corpus_statistics(translations, [references])
        self.rows.append(torch.tensor(statistics, dtype=torch.float64))

    def compute(self) -> Tensor:
        return torch.tensor(self.from_totals(self.statistics.sum(0)), dtype=torch.float64)

    @property
    def statistics(self) -> Tensor:
        """[sentences, statistics]"""
        return dim_zero_cat(self.rows)

    @property
    def signature(self) -> str:
        return str(self.scorer.get_signature())

    def from_totals(self, totals: Tensor) -> float:
        return float(self.scorer._compute_score_from_stats(totals.tolist()).score)


def length_ratio(metric: CorpusMetric) -> float:
    """Output tokens per reference token, from the first two statistics of a BLEU metric."""
    output, reference = metric.statistics.sum(0)[:2]
    return float(output / reference)
