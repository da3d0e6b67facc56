"""A check that higher ratings really mean better translations."""

from sacrebleu.metrics.chrf import CHRF

from hbfl.feedback.ratings import Ratings
from hbfl.feedback.targets import learnable
from hbfl.runs.errors import UserError

_SAMPLE = 1000


def check_direction(ratings: Ratings) -> None:
    """Refuse ratings that clearly fall as chrF with their references rises."""
    table = learnable(ratings)
    if "reference" not in table:
        return
    if ratings.feedback == "cardinal":
        table = table.assign(value=table["z_score"])
    table = table[table["reference"] != ""].drop_duplicates("unit")
    table = table.sample(min(len(table), _SAMPLE), random_state=0)
    chrf = CHRF()
    quality = table.assign(quality=0.0)["quality"]
    for sign, side in zip((1, -1), ratings.sides, strict=False):
        pairs = zip(table[side], table["reference"], strict=True)
        quality += [sign * chrf.sentence_score(text, [ref]).score for text, ref in pairs]
    rho = table[["value"]].assign(quality=quality).corr("spearman")["value"]["quality"]
    # Without any relation, rho has a standard error of 1 / sqrt(n - 1).
    if rho * max(len(table) - 1, 0) ** 0.5 < -2.58:
        hint = {
            "cardinal": "ratings.higher_is_better: it must be false for error counts, else true",
            "pairwise": "that the preference names the better translation",
        }
        raise UserError(
            f"The ratings fall as chrF with the references rises (Spearman's rho {rho:.2f}). "
            f"Check {hint[ratings.feedback]}."
        )
