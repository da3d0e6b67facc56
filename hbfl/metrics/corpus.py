"""BLEU, chrF and TER as torchmetrics. sacrebleu computes them; torchmetrics' own differ."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from sacrebleu.metrics import base, bleu, chrf, ter
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.data import dim_zero_cat

from hbfl.data.languages import find_language
from hbfl.metrics.ngrams import bleu_statistics, chrf_statistics, sentence_bleu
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


def statistics(scorer: base.Metric, texts: Sequence[str], references: Sequence[str]) -> ArrayLike:
    """[sentences, statistics]"""
    if len(texts) != len(references):  # sacrebleu would score the shorter prefix
        raise UserError(f"{len(texts)} translations for {len(references)} references.")
    if isinstance(scorer, bleu.BLEU):
        return bleu_statistics(scorer, texts, references)
    if isinstance(scorer, chrf.CHRF):
        return chrf_statistics(scorer, texts, references)
    return np.array(scorer._extract_corpus_statistics(texts, [references]))


def sentence_scores(
    scorer: base.Metric, texts: Sequence[str], references: Sequence[str]
) -> list[float]:
    """What `scorer.sentence_score` gives for each."""
    lines = list(zip(texts, references, strict=True))
    if not (distinct := list(dict.fromkeys(lines))):
        return []
    rows = np.asarray(statistics(scorer, *zip(*distinct, strict=True)))
    if isinstance(scorer, bleu.BLEU):
        values = sentence_bleu(rows).tolist()
    else:
        values = [scorer._compute_score_from_stats(row).score for row in rows.tolist()]
    scores = dict(zip(distinct, values, strict=True))
    return [scores[line] for line in lines]


def sentence_ter(texts: Sequence[str], references: Sequence[str], language: str) -> list[float]:
    """NaN where the reference is empty."""
    scores = sentence_scores(make_scorer("ter", language), texts, references)
    return [score if ref else math.nan for score, ref in zip(scores, references, strict=True)]


class CorpusMetric(Metric):
    """A corpus score from 0 to 100. It keeps each sentence's statistics, for significance tests."""

    full_state_update = False
    rows: list[Tensor]

    def __init__(self, name: MetricName, language: str = "en") -> None:
        super().__init__()
        self.scorer = make_scorer(name, language)
        self.scorer.num_refs = 1  # for the signature
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, translations: Sequence[str], references: Sequence[str]) -> None:
        rows = statistics(self.scorer, translations, references)
        self.rows.append(torch.tensor(rows, dtype=torch.float64))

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
