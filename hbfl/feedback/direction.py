"""Checks that higher ratings really mean better translations, of the texts that they name."""

import math
import re
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sacrebleu.metrics.chrf import CHRF

from hbfl.feedback.ratings import Feedback, Ratings
from hbfl.feedback.targets import learnable
from hbfl.io import UserError

_SAMPLE = 1000
_SKIP = "If all is as you meant it, add skip_checks=direction."
_HINTS = {
    "cardinal": "ratings.higher_is_better: it must be false for ranks and error counts, else true",
    "pairwise": "that the preference names the better translation",
}


def check_direction(ratings: Ratings) -> None:
    """Refuse ratings that clearly fall as chrF with the references, or else soundness, rises."""
    table = learnable(ratings)
    if ratings.feedback == "cardinal":
        table = table.assign(value=table["z_score"])
        _check_raters(table)
        _check_columns(table)
    items = table.assign(value=table.groupby("unit")["value"].transform("mean"))
    items = items.drop_duplicates("unit")
    if "reference" in items and (items["reference"] != "").any():
        _check_references(items, ratings)
    elif ratings.feedback == "cardinal":  # in pairs, a taste in style can pass for these faults
        items = items.sample(min(len(items), _SAMPLE), random_state=0)
        sign = "translations have fewer doubled, untranslated and missing words"
        refuse_falling(items["value"], -_faults(items), sign, "cardinal", least=0.15)


def refuse_falling(
    values: ArrayLike, quality: ArrayLike, sign: str, feedback: Feedback, least: float = 0.0
) -> None:
    """Stop if Spearman's rho is significantly below 0, and below -`least`."""
    both = pd.DataFrame({"value": np.asarray(values), "quality": np.asarray(quality)})
    rho = both.corr("spearman")["value"]["quality"]
    # Without any relation, rho has a standard error of 1 / sqrt(n - 1).
    if rho < -least and rho * math.sqrt(len(both) - 1) < -2.58:
        raise UserError(
            f"The ratings fall as {sign} (Spearman's rho {rho:.2f}). "
            f"Check {_HINTS[feedback]}. {_SKIP}"
        )


def _check_columns(table: pd.DataFrame) -> None:
    given = table[table["reference"] != ""] if "reference" in table else table[:0]
    if len(given) and given["translation"].nunique() * 1.5 < given["reference"].nunique():
        raise UserError(
            "A source has several references but one translation, so the two columns seem to be "
            "swapped. Add ratings.columns.translation=reference "
            f"ratings.columns.reference=translation. {_SKIP}"
        )


def _check_references(items: pd.DataFrame, ratings: Ratings) -> None:
    items = items[items["reference"] != ""]
    items, chrf = items.sample(min(len(items), _SAMPLE), random_state=0), CHRF()
    quality = np.zeros(len(items))
    for sign, side in zip((1, -1), ratings.sides, strict=False):
        pairs = zip(items[side], items["reference"], strict=True)
        quality += [sign * chrf.sentence_score(text, [ref]).score for text, ref in pairs]
    refuse_falling(items["value"], quality, "chrF with the references rises", ratings.feedback)


def _check_raters(table: pd.DataFrame) -> None:
    """One rater who took 1 for the best cancels out another."""
    by_item = table.groupby("unit")["value"]
    by_own = table.groupby(["unit", "rater"])["value"]
    others = (by_item.transform("sum") - by_own.transform("sum")) / (
        by_item.transform("size") - by_own.transform("size")
    )
    shared = table.assign(others=others).dropna(subset="others").drop_duplicates(["unit", "rater"])
    products = (shared["value"] * shared["others"]).groupby(shared["rater"])
    contrary = products.size()[(products.mean() / products.sem() < -5) & (products.size() >= 20)]
    if contrary.sum() > len(shared) / 20:  # fewer do little harm, and the rater filter finds them
        raise UserError(
            f"The ratings of {' and '.join(contrary.index[:5])} fall as the other raters' rise. "
            f"Ask who took 1 for the best, and turn their ratings round in the file. {_SKIP}"
        )


def _faults(items: pd.DataFrame) -> pd.Series[float]:
    """The shares of doubled and of untranslated words, plus how unusual the length is."""

    def wrong_words(source: str, translation: str) -> float:
        given, words = (re.findall(r"[^\W\d]+", text.casefold()) for text in (source, translation))
        doubled = sum(a == b for a, b in pairwise(words))
        copied = sum(map(set(given).__contains__, words))
        return (doubled + copied) / max(1, len(words))

    lengths = (items["translation"].str.len() + 1) / (items["source"].str.len() + 1)
    ratios = lengths.map(math.log)
    words = list(map(wrong_words, items["source"], items["translation"], strict=True))
    return pd.Series((ratios - ratios.median()).abs() + words)
