"""Choosing the translations whose ratings will tell most, or a fair sample of them."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from hbfl.feedback.ratings import Feedback
from hbfl.metrics.sacre import SacreScorer

MAX_CHARACTERS = 1000  # of a text: a spreadsheet's row shows no more
_BANDS, _LEAST_BAND = 10, 25  # of source length; pairs in each


def ratable(outputs: pd.DataFrame) -> pd.DataFrame:
    """Rows of `source` and `translation` with text, and not too much. Equal ones share a row."""
    fits = outputs[["source", "translation"]].map(len).isin(range(1, MAX_CHARACTERS + 1))
    rules: dict[str, Any] = {"system": lambda s: "+".join(s.unique()), "reference": "first"}
    usable = outputs[fits.all(axis=1)]
    groups = usable.groupby(["source", "translation"], sort=False, as_index=False)
    return groups.agg({name: rule for name, rule in rules.items() if name in outputs})


def informative_pairs(outputs: pd.DataFrame, language: str) -> pd.DataFrame:
    """Each source's best pair, the best first: a large gap in chrF and a small one in length.

    The gap is between the two scores against the reference or, without one, between the two texts.
    """
    by_source = map(np.asarray, outputs.groupby("source", sort=False).indices.values())
    pairs = [pair for rows in by_source for pair in combinations(rows, 2)]
    a, b = (outputs.iloc[[pair[side] for pair in pairs]].reset_index(drop=True) for side in (0, 1))
    scorer = SacreScorer("chrf", language)

    def chrf(texts: pd.Series[str], references: pd.Series[str]) -> pd.Series[float]:
        return pd.Series(scorer.sentence_scores(texts.tolist(), references.tolist()), dtype=float)

    x, y = a["translation"], b["translation"]
    if "reference" in outputs:
        gap = (chrf(x, a["reference"]) - chrf(y, a["reference"])).abs()
    else:
        gap = -(chrf(x, y) + chrf(y, x))
    # Short texts have the widest gaps, so pairs compete only with those of like length.
    band = a["source"].str.len().rank(method="first") // max(_LEAST_BAND, len(a) // _BANDS)
    length_gap = (x.str.len() - y.str.len()).abs()
    informativeness = 2 * gap.groupby(band).rank(pct=True) - length_gap.groupby(band).rank(pct=True)
    table = pd.DataFrame({"source": a["source"], "translation_a": x, "translation_b": y})
    best_first = informativeness.sort_values(ascending=False, kind="stable").index
    return table.loc[best_first].drop_duplicates("source", ignore_index=True)


def choose_items(
    outputs: pd.DataFrame, feedback: Feedback, count: int, language: str
) -> pd.DataFrame:
    """At most `count` items. Cardinal ones are both sides of the best pairs, then lone outputs."""
    items = informative_pairs(outputs, language)
    if feedback == "cardinal":
        sides = items.melt("source", value_name="translation", ignore_index=False)
        items = pd.concat([sides.sort_index(kind="stable"), outputs])[
            ["source", "translation"]
        ].drop_duplicates()
    return items[:count].reset_index(drop=True)


def random_items(outputs: pd.DataFrame, feedback: Feedback, count: int, seed: int) -> pd.DataFrame:
    """A fair sample, if the sources are in random order: any pair of each, or all its outputs."""
    source = outputs.groupby("source", sort=False).ngroup()
    rows = outputs.assign(number=source).sample(frac=1, random_state=seed)
    rows = rows.sort_values("number", kind="stable")
    if feedback == "cardinal":
        beyond = rows["number"].isin(rows["number"][count:])
        return rows.loc[~beyond, ["source", "translation"]].reset_index(drop=True)
    a, b = (rows.groupby("number").nth(side) for side in (0, 1))
    pairs = a.merge(b, on="source", suffixes=("_a", "_b"))
    return pairs[["source", "translation_a", "translation_b"]][:count]
