"""Slips in putting rating files together, which would pass for agreement.

Each check takes judgements with a `rater`, a `value`, an item's `unit` and their `origin`.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from hbfl.feedback.names import Check
from hbfl.io import UserError

_EVIDENCE = 20  # judgements
_COPY_NAME = re.compile(r"^copy of |[ _-]*(\(\d+\)|v\d+|\d{4}[\d_-]{4,}|copy|final|new|old)$")


def check_slips(rows: pd.DataFrame, scaled: bool, skip: Collection[Check]) -> None:
    """`scaled` says whether the values are ratings on a bounded scale."""
    checks = {"copies": _copy, "ids": _restarted_ids} | ({"scale": _mixed_scales} if scaled else {})
    for name, find in checks.items():
        if name not in skip and (problem := find(rows)):
            raise UserError(f"{problem} If all is as you meant it, add skip_checks={name}.")


def _copy(rows: pd.DataFrame) -> str | None:
    remedy = "A copy would count as agreement: keep only one."
    answers = pd.util.hash_pandas_object(rows[["unit", "value"]], index=False).to_numpy()
    sizes = rows.value_counts(["rater", "unit", "value"])
    flawless = len(rows.value_counts(["rater", "unit"])) == len(sizes) < 0.6 * len(rows)
    repeated = len(sizes) >= _EVIDENCE and (flawless or np.gcd.reduce(sizes) > 1)
    if repeated and rows["origin"].nunique() == 1:
        return f"{rows['origin'].iloc[0]} holds the same rows twice over. {remedy}"
    seen: dict[bytes, object] = {}
    for origin, places in rows.groupby("origin", sort=False).indices.items():
        telling = len(places) >= _EVIDENCE and rows["value"].iloc[places].nunique() > 1
        content = np.sort(answers[places]).tobytes()
        if telling and (earlier := seen.setdefault(content, origin)) != origin:
            return f"{earlier} and {origin} hold the same answers to the same items. {remedy}"
    # An earlier export, a file in another order, or one with a few corrections.
    names = {name: _COPY_NAME.sub("", name.casefold()) for name in rows["rater"].unique()}
    stems = {name: re.split(r"[\W_]", key)[0] for name, key in names.items()}
    known = set(names.values())
    names |= {name: stem for name, stem in stems.items() if stem in known}  # "ana 2" beside "ana"
    for (a, b), shared in _met_again(rows.assign(rater=rows["rater"].map(names))):
        x, y = shared["value_first"], shared["value"]
        by_chance = x.value_counts(normalize=True).mul(y.value_counts(normalize=True)).sum()
        whole = len(shared) == (rows["origin"] == a).sum() == (rows["origin"] == b).sum()
        if (x != y).mean() < 0.05 * (1 - by_chance) and (len(shared) >= _EVIDENCE or whole):
            return f"{a} and {b} hold the same answers to {len(shared):,} items. {remedy}"
    return None


def _restarted_ids(rows: pd.DataFrame) -> str | None:
    """Only texts can tell a rater's second look at item 1 from the first item of another batch."""
    if rows.filter(regex="^(source|translation|document|segment)").columns.size:
        return None
    for (a, b), shared in _met_again(rows):
        if 2 * len(shared) > min((rows["origin"] == origin).sum() for origin in (a, b)):
            return (
                f"{a} and {b} give the same raters the same ids. If the ids start anew in each, "
                "make them distinct, or add the texts."
            )
    return None


def _met_again(rows: pd.DataFrame) -> list[tuple[tuple[object, ...], pd.DataFrame]]:
    """For two origins, the later one's judgements of what the same rater judged in the earlier."""
    if rows["origin"].nunique() < 2:
        return []
    rows = rows.assign(showing=rows.groupby(["origin", "rater", "unit"]).cumcount())
    first = rows.groupby(["rater", "unit", "showing"])[["origin", "value"]].transform("first")
    again = rows.join(first.add_suffix("_first")).query("origin != origin_first")
    return list(again.groupby(["origin_first", "origin"], sort=False))


def _mixed_scales(rows: pd.DataFrame) -> str | None:
    remedy = "Put all ratings on one scale, or read each scale's on their own."
    values, highest = rows["value"], rows.groupby("rater")["value"].transform("max")
    # A crowd of ratings at the foot of a wider scale, with next to nothing just above it.
    for top in 1, 5, 10:
        low = values[values.between(0.3 * top, top, "right")]
        gap, high = values.between(top, 2 * top, "right").sum(), (values > 2 * top).sum()
        least = max(_EVIDENCE / 2, len(values) / 10)
        crowd = min(len(low), high) >= least and 10 * gap < len(low)
        confined = low[highest[low.index] <= top]  # from raters who never go higher
        if len(confined) >= _EVIDENCE and values.median() > 4 * top:
            low, crowd = confined, True
        if crowd and low.nunique() > 2:
            return (
                f"The ratings seem to be on two scales: up to {top} (as in "
                f"{rows['origin'][low.index[0]]}) and up to {values.max():g} "
                f"(as in {rows['origin'].iloc[values.argmax()]}). {remedy}"
            )
    # Scales that lie closer show only where a rater has used both.
    by_origin = values.groupby([rows["rater"], rows["origin"]], sort=False)
    parts = by_origin.agg(["size", "max"]).assign(high=by_origin.quantile(0.8, "lower"))
    parts = parts[parts["size"] >= _EVIDENCE].reset_index()
    both = parts[parts["max"].isin([1, 5, 7, 10])].merge(parts, on="rater", suffixes=("", "_other"))
    for part in both[both["high_other"] > both["max"]].to_dict("records"):
        return (
            f"{part['rater']} seems to rate on two scales: up to {part['max']:g} in "
            f"{part['origin']}, and up to {part['max_other']:g} in {part['origin_other']}. {remedy}"
        )
    return None
