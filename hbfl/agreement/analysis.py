"""The whole reliability analysis of one set of ratings."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hbfl.agreement.alpha import alpha, exact_agreement, ratings_needed, why_undefined
from hbfl.agreement.bootstrap import alpha_interval
from hbfl.agreement.details import disputed_items, rater_table
from hbfl.agreement.filters import Filter, FilterName
from hbfl.agreement.selection import Options, Selection
from hbfl.feedback.ratings import Ratings
from hbfl.io import UserError

_FILTERS: tuple[FilterName, ...] = ("rater", "item")


@dataclass(frozen=True)
class Analysis:
    selection: Selection
    results: dict[str, float]
    undefined: dict[str, str]  # for each alpha in `results` that is NaN, the reason
    curves: pd.DataFrame
    raters: pd.DataFrame
    disputed: pd.DataFrame


def analyze(
    ratings: Ratings, options: Options | None = None, bootstrap: int = 1000, seed: int = 0
) -> Analysis:
    if (ratings.table["rater"] == "").all():
        raise UserError(
            "Agreement needs to know who rated, but the ratings have no column rater. "
            "Give its name with ratings.columns.rater=NAME."
        )
    selection = Selection(ratings, options or Options())
    results, undefined = selection.results(), {}
    level, raw = selection.options.level, selection.raw

    compared = {"raw": raw.compared(), "filtered": selection.used.compared(selection.keep)}
    if selection.normalized:
        compared["normalized"] = selection.normalized.compared()
    for name, (units, values) in compared.items():
        low, high = alpha_interval(units, values, level, bootstrap, seed)
        results |= {f"alpha/{name}_low": low, f"alpha/{name}_high": high}
        if reason := why_undefined(units, values):
            # Where raw alpha is defined, the cause is what was done to the ratings.
            step = "normalisation" if name == "normalized" else "the filter"
            after = "" if name == "raw" or "alpha/raw" in undefined else f"after {step}, "
            undefined[f"alpha/{name}"] = after + reason
    results["ratings/shared_items"] = raw.shared_items()
    results["ratings/exact_agreement"] = exact_agreement(*raw.compared())
    if level != "nominal":
        results["ratings/needed_per_item"] = ratings_needed(alpha(*selection.used.compared()))

    raters = rater_table(selection)
    results |= _intra(raters["self_agreement"], "")
    if selection.options.filter == "rater":
        results |= _intra(raters["self_agreement"][raters["status"] != "dropped"], "filtered_")
    if math.isnan(results["intra/mean"]):
        varied = "no rater's repeated judgements vary at all"
        undefined["intra/mean"] = (
            varied if raters["repeats"].any() else "no rater saw an item twice"
        )

    curves = _curves(selection, seed)
    if selection.options.filter != "none":
        chosen = curves.set_index(["filter", "threshold"])["alpha_shuffled"]
        results["alpha/filtered_shuffled"] = chosen[selection.options.filter, selection.threshold]
    return Analysis(selection, results, undefined, curves, raters, disputed_items(selection))


def _intra(alphas: pd.Series[float], prefix: str) -> dict[str, float]:
    figures = {"mean": alphas.mean(), "sd": alphas.std(), "raters": int(alphas.count())}
    return {f"intra/{prefix}{name}": value for name, value in figures.items()}


def _curves(selection: Selection, seed: int) -> pd.DataFrame:
    # Large tables need few shuffles for a steady mean.
    shuffles = int(np.clip(300_000 // len(selection.keep), 3, 20))
    curves = {}
    for name in _FILTERS:
        if name == selection.options.filter:
            one, chosen = selection.filter, [selection.threshold]
        else:
            one, chosen = Filter.of(selection.used, name, selection.options.criterion), []
        curves[name] = one.curve(np.union1d(one.thresholds(), chosen), shuffles, seed)
    return pd.concat(curves, names=["filter"]).reset_index("filter").reset_index(drop=True)
