"""What raters are told."""

from typing import Any

from hbfl.feedback.ratings import Feedback

QUESTION: dict[Feedback, str] = {
    "cardinal": "How good is the translation? 1 is very bad, 5 is very good.",
    "pairwise": "Which translation is better: a or b? Choose tie if neither is.",
}
ANSWERS: dict[Feedback, list[Any]] = {"cardinal": [1, 2, 3, 4, 5], "pairwise": ["a", "b", "tie"]}
CRITERIA = "Judge whether the meaning of the source is kept, and whether the text reads well."
GUIDANCE = [
    CRITERIA,
    "Work from top to bottom, on your own, and do not look back at earlier answers.",
    "Leave an answer empty if you cannot judge. Do not change the texts.",
]
CORRECTION = (
    "If you can, write a corrected translation. Leave it empty if there is nothing to mend."
)
LAST_QUESTION = "How hard was this task? 1 is very hard, 10 is very easy."
