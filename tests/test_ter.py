"""TER's edit count against sacrebleu's."""

from random import Random

import pandas as pd
import pytest
from sacrebleu.metrics.lib_ter import translation_edit_rate

from hbfl.metrics.ter import edits


@pytest.mark.parametrize(
    ("cases", "longest", "vocabulary"), [(1000, 8, 3), (100, 20, 8), (4, 70, 40), (1, 60, 3)]
)
def test_random_texts(cases, longest, vocabulary):
    random = Random(0)
    for _ in range(cases):
        text, reference = (
            [str(random.randrange(vocabulary)) for _ in range(random.randint(0, longest))]
            for _ in range(2)
        )
        assert edits(text, reference) == translation_edit_rate(text, reference)[0]


@pytest.mark.parametrize("offset", [24, 25])
def test_alignments_at_the_edge_of_tercoms_band(offset):
    shared, own, other = ([f"{name}{n}" for n in range(offset + 3)] for name in "abc")
    for pair in (own[:offset] + shared, shared + other[:offset]), (shared[:1], shared * 2):
        for text, reference in pair, pair[::-1]:
            assert edits(text, reference) == translation_edit_rate(text, reference)[0]


def test_real_translations(shared):
    rows = pd.read_csv(shared / "wmt17-da-deen/ratings.csv.gz", nrows=300)
    for text, reference in zip(rows["translation"], rows["reference"], strict=True):
        words = text.split(), reference.split()
        assert edits(*words) == translation_edit_rate(*words)[0]
