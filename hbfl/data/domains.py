"""Whether two sets of sentences are of one domain."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from random import Random

from hbfl.data.tokens import Tokenize

_SAMPLE, _LEAST = 2000, 40


def separability(a: Iterable[str], b: Iterable[str], tokenize: Tokenize) -> float:
    """How often naive Bayes tells a held-out sentence of `a` from one of `b`.

    It is 0.5 for sets that are alike, mostly the same, or too small to tell.
    """
    sets = set(a), set(b)
    size = min(_SAMPLE, *map(len, sets))
    if size < _LEAST or 2 * len(sets[0] & sets[1]) > min(map(len, sets)):
        return 0.5
    samples = [tokenize(Random(0).sample(sorted(texts), size)) for texts in sets]
    in_a, in_b = (Counter(chain.from_iterable(sample[::2])) for sample in samples)
    offset = math.log(in_b.total() / in_a.total())

    def odds(ids: list[int]) -> float:
        known = (i for i in ids if i in in_a or i in in_b)
        return sum(math.log((in_a[i] + 1) / (in_b[i] + 1)) + offset for i in known)

    pairs = list(zip(samples[0][1::2], samples[1][1::2], strict=True))
    return sum((odds(x) > 0) + (odds(y) <= 0) for x, y in pairs) / (2 * len(pairs))
