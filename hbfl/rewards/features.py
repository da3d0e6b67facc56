"""What the encoder estimator measures of a source and its translation. None of it is learned."""

import math
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hbfl.rewards.damage import LITERAL

MATCH_FEATURES = 5  # per layer
SURFACE_FEATURES = 12


def match_features(source: Tensor, translation: Tensor) -> Tensor:
    """Adequacy [5 layers], from token states [layers, tokens, hidden].

    Per layer: the mean and the worst of each token's best cosine match on the other side, in
    both directions, and the cosine of the two mean vectors.
    """
    cosines = normalize(source, dim=2) @ normalize(translation, dim=2).mT
    covered, supported = cosines.amax(2), cosines.amax(1)
    whole = torch.cosine_similarity(source.mean(1), translation.mean(1))
    return torch.cat(
        [covered.mean(1), covered.amin(1), supported.mean(1), supported.amin(1), whole]
    )


def sentence_features(source: Tensor, translation: Tensor) -> Tensor:
    """Style [2 hidden]: the translation's mean top state, and its offset from the source's."""
    x, y = source[-1].mean(0), translation[-1].mean(0)
    return torch.cat([y, y - x])


def surface_features(x: str, y: str, x_ids: Sequence[int], y_ids: Sequence[int]) -> list[float]:
    """Lengths, repeats beyond the source's own, copying, and numbers lost or made up."""
    tokens, characters = math.log(len(y_ids) / len(x_ids)), math.log((len(y) + 1) / (len(x) + 1))
    lengths = [math.log(len(x_ids)), tokens, abs(tokens), characters, abs(characters)]
    x_ids, y_ids = x_ids[1:-1], y_ids[1:-1]  # without the start and end markers
    repeats = [repeated_share(y_ids, n) - repeated_share(x_ids, n) for n in (1, 2, 4)]
    given, found = Counter(LITERAL.findall(x)), Counter(LITERAL.findall(y))
    literals = [float(bool(given - found)), float(bool(found - given))]
    return [*lengths, *repeats, *(copied_share(x_ids, y_ids, n) for n in (1, 3)), *literals]


def repeated_share(tokens: Sequence[object], n: int) -> float:
    """The share of n-grams that have occurred before."""
    grams = _ngrams(tokens, n)
    return 1 - len(set(grams)) / len(grams) if grams else 0.0


def copied_share(source: Sequence[object], translation: Sequence[object], n: int) -> float:
    """The share of the translation's n-grams that the source has too."""
    given, grams = set(_ngrams(source, n)), _ngrams(translation, n)
    return sum(gram in given for gram in grams) / len(grams) if grams else 0.0


def _ngrams(tokens: Sequence[object], n: int) -> list[tuple[object, ...]]:
    return list(zip(*(tokens[start:] for start in range(n)), strict=False))
