"""The paper's auxiliary data: beam hypotheses on out-of-domain text, rated by sentence BLEU."""

import math
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from hbfl.data.corpus import Corpus
from hbfl.feedback.ratings import Feedback
from hbfl.rewards.ceilings import SentenceMetric


def auxiliary_targets(
    corpus: Corpus, hypotheses: Sequence[Sequence[str]], feedback: Feedback, language: str
) -> pd.DataFrame:
    """Synthetic rows like those of `training_targets`, from each source's ranked hypotheses.

    A rating is the sentence BLEU, from 0 to 1. Pairs are neighbours in rank, and their Q is the
    softmax of the two scores.
    """
    sbleu = SentenceMetric(corpus, language, "bleu")
    rated, pairs = [], []
    for source, ranked in zip(corpus.sources, hypotheses, strict=True):
        scores = dict(zip(ranked, sbleu([source] * len(ranked), ranked), strict=True))
        rated += [(source, text, score) for text, score in scores.items()]
        pairs += [
            (source, a, b, 1 / (1 + math.exp(scores[b] - scores[a]))) for a, b in pairwise(scores)
        ]
    if feedback == "pairwise":
        return pd.DataFrame(pairs, columns=["source", "translation_a", "translation_b", "target"])
    return pd.DataFrame(rated, columns=["source", "translation", "target"])
