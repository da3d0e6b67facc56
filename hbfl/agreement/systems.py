"""Which system the raters prefer. Judgements of one source are no independent evidence, so every
interval and test treats a source as one cluster."""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from hbfl.feedback.names import CHOICE
from hbfl.feedback.ratings import Ratings

_POWER = float(ndtri(0.975) + ndtri(0.8))  # standard errors that a difference needs, for 80% power


class SystemComparison(NamedTuple):
    figure: str  # win_rate or mean
    table: pd.DataFrame  # by system, the best first: value, low, high, judgements
    p_value: float  # of the first two
    items_needed: float  # in all, to tell those two apart if their difference is true
    fair: bool  # False if the items were chosen for how much they differ

    def results(self) -> dict[str, float]:
        ends = {"value": "", "low": "_low", "high": "_high"}
        results = {
            f"systems/{name}/{self.figure}{end}": float(row[column])
            for name, row in self.table.iterrows()
            for column, end in ends.items()
        }
        tests = {"systems/p_value": self.p_value, "systems/items_needed": self.items_needed}
        return results | tests if self.fair else results


def compare_systems(ratings: Ratings) -> SystemComparison | None:
    """None unless the ratings name several systems."""
    rows = _scores(ratings)
    if rows["system"].nunique() < 2 or not ratings.numeric:
        return None
    paired = ratings.feedback == "pairwise"
    estimates = {
        name: (*(_win_rate if paired else _mean)(own), len(own))
        for name, own in rows.groupby("system")
    }
    table = pd.DataFrame.from_dict(
        estimates, "index", columns=["value", "low", "high", "judgements"]
    )
    table = table.sort_values("value", ascending=not (paired or ratings.higher_is_better))
    first, second = (rows[rows["system"] == name] for name in table.index[:2])
    if paired:
        first = second = first[first["opponent"] == table.index[1]]
        difference, errors = first["score"].mean() - 0.5, _errors(first, 0.5)
    else:
        difference = first["score"].mean() - second["score"].mean()
        errors = _errors(first).sub(_errors(second), fill_value=0)
    t = abs(difference) / max(_standard_error(errors), 1e-12)  # NaN without two sources
    items = len({*first["unit"], *second["unit"]})
    needed = float(np.ceil(items * (_POWER / t) ** 2)) if t > 0 else math.nan
    fair = not (CHOICE in ratings.table and (ratings.table[CHOICE] == "informative").any())
    p_value = 2 * float(stdtr(len(errors) - 1, -t))
    return SystemComparison("win_rate" if paired else "mean", table, p_value, needed, fair)


def _scores(ratings: Ratings) -> pd.DataFrame:
    """A row for each judgement and system: its `score`, a rating or its share of a win."""
    table = ratings.table
    names = [["source"], ["document", "segment"], ["segment"], ["unit"]]
    source = table.groupby(next(keys for keys in names if set(keys) <= set(table))).ngroup()
    rows = table[["unit"]].assign(source=source, score=table["value"], system="", opponent="-")
    if ratings.feedback == "cardinal" and "system" in table:
        rows["system"] = table["system"]
    elif ratings.feedback == "pairwise" and {"system_a", "system_b"} <= set(table):
        a, b, won = table["system_a"], table["system_b"], (table["value"] + 1) / 2
        sides = rows.assign(system=a, opponent=b, score=won)
        rows = pd.concat([sides, rows.assign(system=b, opponent=a, score=1 - won)])
    known = set(rows["system"])
    for column in "system", "opponent":
        parts = {name: _sharing(name, known) for name in set(rows[column])}
        rows = rows.assign(**{column: rows[column].map(parts)}).explode(column, ignore_index=True)
    return rows[
        (rows["system"] != "") & (rows["opponent"] != "") & (rows["system"] != rows["opponent"])
    ]


def _sharing(name: str, known: set[str]) -> list[str]:
    """Systems with the same output are joined by a plus, which a name may hold too."""
    if re.match(r"\d+: ", name):
        return re.split(r"\+(?=\d+: )", name)
    return parts if known.issuperset(parts := name.split("+")) else [name]


def _errors(rows: pd.DataFrame, centre: float | None = None) -> pd.Series[float]:
    """Each source's share in the distance of the mean score from `centre`, or from itself."""
    residuals = rows["score"] - (rows["score"].mean() if centre is None else centre)
    return residuals.groupby(rows["source"]).sum() / len(rows)


def _standard_error(errors: pd.Series[float]) -> float:
    """The cluster-robust one."""
    n = len(errors)
    return math.sqrt((errors**2).sum() * n / (n - 1)) if n > 1 else math.nan


def _mean(rows: pd.DataFrame) -> tuple[float, float, float]:
    errors, mean = _errors(rows), rows["score"].mean()
    margin = stdtrit(len(errors) - 1, 0.975) * _standard_error(errors)
    return mean, mean - margin, mean + margin


def _win_rate(rows: pd.DataFrame) -> tuple[float, float, float]:
    """Wilson's interval, for as many independent judgements as the clusters are worth."""
    errors, p = _errors(rows), rows["score"].mean()
    error = _standard_error(errors)
    n = p * (1 - p) / error**2 if error > 1e-12 else len(errors)
    z = stdtrit(len(errors) - 1, 0.975)
    centre, margin = p + z**2 / (2 * n), z * math.sqrt(p * (1 - p) / n + (z / (2 * n)) ** 2)
    return p, (centre - margin) / (1 + z**2 / n), (centre + margin) / (1 + z**2 / n)
