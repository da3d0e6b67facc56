"""From judgements to what a model learns: one scaled rating, or one share Q, per rated text."""

import numpy as np
import pandas as pd

from hbfl.feedback.ratings import Ratings
from hbfl.io import UserError


def learnable(ratings: Ratings) -> pd.DataFrame:
    """The table with a higher value for a better translation, if a model can learn from it."""
    if missing := [name for name in ["source", *ratings.sides] if name not in ratings.table]:
        raise UserError(
            f"Training needs the rated texts, but the ratings have no column {missing[0]}. "
            f"Give its name with ratings.columns.{missing[0]}=NAME, or a file with ratings.texts."
        )
    if not ratings.numeric:
        raise UserError("Training needs ratings that are numbers, but these are labels.")
    sign = 1 if ratings.higher_is_better or ratings.feedback == "pairwise" else -1
    values = ratings.table.filter(["value", "z_score"])
    return ratings.table.assign(**{name: sign * values[name] for name in values.columns})


def training_targets(
    ratings: Ratings, normalize: bool = True, like: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One row per distinct source and translation (or pair), with its `feedback` and a `target`.

    Cardinal: the mean rating, z-scored per rater if `normalize`, scaled so that the worst is 0
    and the best is 1. Pairwise: the share Q of judgements for side a, a tie counting half for
    each side; `wins` and `losses` count side a's decided judgements.

    With `like`, other targets of the same raters, ratings take that table's scale.
    """
    table = learnable(ratings)
    if ratings.feedback == "pairwise":
        value = table["value"]
        table = table.assign(target=(value + 1) / 2, wins=value > 0, losses=value < 0)
    else:
        table = table.assign(target=table["z_score" if normalize else "value"])
    rules = {"target": "mean", "wins": "sum", "losses": "sum", "reference": "first"}
    rules["corrected"] = "any"
    targets = table.groupby(["source", *ratings.sides], as_index=False).agg(
        {column: rule for column, rule in rules.items() if column in table}
    )
    targets["feedback"] = ratings.feedback
    target = targets["target"]
    if ratings.feedback == "pairwise":
        if (target == 0.5).all() and not ratings.corrected:
            raise UserError("No pair has a preferred side, so there is nothing to learn.")
        return targets
    if target.max() - target.min() < 1e-12:
        raise UserError(
            "Every translation has the same mean rating"
            + (" after per-rater normalisation (ratings.normalize)" if normalize else "")
            + ", so there is nothing to learn."
        )
    scale = target if like is None else like["unscaled"]
    low, high = scale.min(), scale.max()
    return targets.assign(unscaled=target, target=(target - low) / (high - low))


def unchanged(targets: pd.DataFrame) -> pd.Series[bool]:
    """Corrections with nothing to be preferred to. They are only imitated."""
    if "corrected" not in targets:
        return pd.Series(False, targets.index)
    return targets["corrected"].eq(True) & (targets["translation_a"] == targets["translation_b"])


def permuted(targets: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The control: ratings dealt out anew over the items, and preferences flipped at random."""
    random, result = np.random.default_rng(seed), targets.copy()
    rated = (targets["feedback"] == "cardinal").to_numpy()
    result.loc[rated, "target"] = random.permutation(targets["target"][rated].tolist())
    if (flipped := ~rated & (random.random(len(targets)) < 0.5)).any():
        result.loc[flipped, "target"] = 1 - targets["target"][flipped]
        result.loc[flipped, ["wins", "losses"]] = targets.loc[
            flipped, ["losses", "wins"]
        ].to_numpy()
    return result


def best_translations(targets: pd.DataFrame) -> pd.DataFrame:
    """Each `source` with its `translation` of the greatest lead, if any has one.

    A rating leads by how far it is above the mean; a side of pairs, by the sum of its Q - 1/2.
    A correction comes before both.
    """
    rated = targets["feedback"] == "cardinal"
    lead = targets["target"] - rated.map({True: targets["target"][rated].mean(), False: 0.5})
    signs = {"translation": 1, "translation_a": 1, "translation_b": -1}
    sides = pd.concat(
        pd.DataFrame({"source": targets["source"], "translation": targets[side], "lead": s * lead})
        for side, s in signs.items()
        if side in targets
    )
    texts = sides.groupby(["source", "translation"], as_index=False).sum()
    texts = texts[(texts["lead"] > 0) & (texts["translation"] != "")]
    best = texts.loc[texts.groupby("source")["lead"].idxmax(), ["source", "translation"]]
    if "corrected" not in targets:
        return best
    edits = targets[targets["corrected"].eq(True)]
    edits = edits.iloc[np.argsort(-(edits["wins"] + edits["losses"]).to_numpy(), kind="stable")]
    winners = edits["translation_a"].where(edits["target"] >= 0.5, edits["translation_b"])
    edits = edits.assign(translation=winners)[["source", "translation"]]
    return pd.concat([edits, best]).drop_duplicates("source", ignore_index=True)


def translations(table: pd.DataFrame) -> pd.DataFrame:
    """One row per rated `text`, with its source and reference: all of side a, then side b."""
    shared = table.columns.intersection(["source", "reference"]).tolist()
    sides = table.filter(like="translation").columns.tolist()
    return table.melt(shared, sides, value_name="text").dropna(subset="text")


def distinct_texts(table: pd.DataFrame) -> pd.DataFrame:
    """Each `source` and `text` once, in an order that does not depend on the table's."""
    texts = translations(table)[["source", "text"]].drop_duplicates()
    return texts.sort_values(["source", "text"], ignore_index=True)
