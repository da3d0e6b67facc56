"""Who and what is behind an alpha: tables of raters and of disputed items."""

import numpy as np
import pandas as pd

from hbfl.agreement.filters import MIN_EVIDENCE
from hbfl.agreement.selection import Selection
from hbfl.feedback.ratings import PREFERENCE_NAMES


def rater_table(selection: Selection) -> pd.DataFrame:
    """One row per rater, those who evidently agree least with the others first."""
    ratings, raw = selection.ratings, selection.raw
    values = pd.Series(raw.values).groupby(raw.raters)
    table = pd.DataFrame({"rater": ratings.table["rater"].unique(), "count": values.size()})
    if ratings.feedback == "pairwise":
        as_seen = pd.Series(np.where(ratings.table["swapped"], -raw.values, raw.values))
        table["ties"] = (as_seen == 0).groupby(raw.raters).mean()
        table["side_bias"] = as_seen.where(as_seen != 0).groupby(raw.raters).mean() / 2
    elif ratings.numeric:
        rows = raw.shared_rows()
        units, own = raw.units[rows], raw.values[rows]
        others = (np.bincount(units, own)[units] - own) / (np.bincount(units)[units] - 1)
        table["mean"] = values.mean()
        table["bias"] = pd.Series(own - others).groupby(raw.raters[rows]).mean()
        table["spread"] = values.std()
    table["self_agreement"], table["repeats"] = raw.self_agreement()
    table["agreement"], table["shared"] = selection.used.agreement_with_others()
    table["status"] = "kept"
    if selection.options.filter == "rater":
        scores = selection.filter.scores
        table.loc[scores < selection.threshold, "status"] = "dropped"
        table.loc[np.isnan(scores), "status"] = "kept, too little evidence"
    evident = table["agreement"].where(table["shared"] >= MIN_EVIDENCE)
    return table.loc[evident.sort_values(kind="stable").index].reset_index(drop=True)


def disputed_items(selection: Selection, count: int = 20) -> pd.DataFrame:
    """The items whose raters differ most, with their texts and each rater's first judgement."""
    ratings, used = selection.ratings, selection.used
    variance = pd.Series(used.item_variance()).round(12)
    worst = variance[variance > 0].nlargest(count)
    rows = used.first & np.isin(used.units, worst.index)
    judged = ratings.table[rows]
    if ratings.feedback == "pairwise":
        answers = judged["value"].map(PREFERENCE_NAMES)
    else:
        answers = judged["value"].map("{:g}".format) if ratings.numeric else judged["rating"]
    others = ["document", "segment", "system", "system_a", "system_b"]
    ids = ["item"] if "item" in judged else others
    texts = [name for name in ["source", *ratings.sides] if name in judged]
    shown = [name for name in ids if name in judged and (name == "item" or not texts)] + texts
    items = judged[shown].groupby(used.units[rows]).first()
    given = judged["rater"] + ": " + answers.astype(str)
    items["judgements"] = given.groupby(used.units[rows]).agg("; ".join)
    return items.loc[worst.index].assign(variance=worst).reset_index(drop=True)
