"""What a reliability analysis means, and what to do next, in plain sentences."""

import math
from collections.abc import Iterator

import pandas as pd

from hbfl.agreement.analysis import Analysis

_NAMES = {
    "alpha/raw": "Inter-rater alpha",
    "alpha/normalized": "Normalised alpha",
    "alpha/filtered": "Filtered alpha",
    "intra/mean": "Intra-rater alpha",
}


def advice(analysis: Analysis) -> Iterator[str]:
    yield from _outliers(analysis)
    yield from _verdict(analysis)
    yield from _filtering(analysis)
    yield from _raters(analysis)
    results, ratings = analysis.results, analysis.selection.ratings
    if math.isfinite(needed := results.get("ratings/needed_per_item", math.nan)):
        now = analysis.selection.raw.first.sum() / results["ratings/items"]
        yield (
            f"Unfiltered, an item's mean would reach a reliability of 0.8 with {needed:.0f} "
            f"rater{'s' * (needed > 1)} per item; there are {now:.1f} now."
        )
    if "source" in ratings.table and ratings.numeric and ratings.table["value"].nunique() > 1:
        yield (
            "To see whether a model can learn these ratings, run hbfl train "
            f"+experiment=estimator_{ratings.feedback} data=custom ratings.path=FILE."
        )


def _outliers(analysis: Analysis) -> Iterator[str]:
    """A slip like 44 for 4 outweighs hundreds of ratings at the interval level."""
    ratings = analysis.selection.ratings
    values = ratings.table["value"]
    low, high = values.quantile(0.02, "higher"), values.quantile(0.98, "lower")
    far = ratings.table[~values.between(low - 2 * (high - low), high + 2 * (high - low))]
    if len(far) and high > low and analysis.selection.options.level != "nominal":
        slips = _some(far["value"].map("{:g}".format) + " by " + far["rater"])
        yield (
            f"Check for typing errors, which distort alpha: most ratings run from {low:g} to "
            f"{high:g}, but there is {slips}."
        )


def _verdict(analysis: Analysis) -> Iterator[str]:
    results, undefined = analysis.results, analysis.undefined
    for key, reason in undefined.items():
        if key in {"alpha/raw", "intra/mean"} or "alpha/raw" not in undefined:
            yield f"{_NAMES[key]} is undefined: {reason}."
    if not results["ratings/shared_items"]:
        yield "Have several raters judge the same items, and show each rater some items twice."
    selection = analysis.selection
    key = "alpha/normalized" if selection.used is selection.normalized else "alpha/raw"
    value, exact = results[key], results["ratings/exact_agreement"]
    if math.isnan(value):
        return
    # 0.8 and 0.667 are Krippendorff's customary marks.
    if results[f"{key}_low"] <= 0 or value <= 0:
        meaning = "no evidence that raters agree more than chance. Do not train on these yet"
    elif value >= 0.8:
        meaning = "single judgements are reliable"
    elif value >= 0.667:
        meaning = "single judgements support tentative conclusions"
    else:
        meaning = "raters agree more than chance, but single judgements are noisy"
    yield (
        f"{_NAMES[key]} is {value:.2f} on {results['ratings/shared_items']:,} shared items: "
        f"{meaning}. Two judgements of an item are identical {exact:.0%} of the time."
    )
    if exact >= 0.8 and value < 0.4:
        yield "Alpha is low although raters mostly match, because nearly all give the same answer."


def _filtering(analysis: Analysis) -> Iterator[str]:
    selection, results = analysis.selection, analysis.results
    if selection.options.filter == "none":
        return
    filtered, control = results["alpha/filtered"], results["alpha/filtered_shuffled"]
    effect = ""
    if math.isfinite(filtered) and not selection.keep.all():
        effect = f" Alpha becomes {filtered:.2f}"
        effect += f", against {control:.2f} on shuffled ratings." if math.isfinite(control) else "."
    yield selection.describe() + effect


def _raters(analysis: Analysis) -> Iterator[str]:
    raters = analysis.raters
    groups = {
        "Dropped": raters["status"] == "dropped",
        "Kept, with too few repeated or shared items to judge": raters["status"].str.contains(","),
    }
    if "spread" in raters:
        groups["Only ever gave one rating, so their z-scores are 0"] = ~(raters["spread"] > 1e-12)
    if "side_bias" in raters:
        decided = raters["count"] * (1 - raters["ties"])
        lean = raters["side_bias"].abs()
        # Over 60% for one side, and three standard errors from even.
        groups["Favour one side of the screen"] = (lean > 0.1) & (lean * decided**0.5 > 1.5)
    for label, members in groups.items():
        if members.any():
            yield f"{label}: {_some(raters['rater'][members])}."


def _some(names: pd.Series[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names.iloc[:most]) + more
