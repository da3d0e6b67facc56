"""From a file to validated ratings."""

from pathlib import Path

import pandas as pd

from hbfl.feedback.ratings import TRANSLATION_COLUMNS, Feedback, Ratings
from hbfl.runs.errors import UserError
from hbfl.runs.tables import read_table


def read_ratings(path: Path, higher_is_better: bool = True) -> Ratings:
    table = read_table(path)
    feedback: Feedback = "pairwise" if "preference" in table else "cardinal"
    column = "preference" if feedback == "pairwise" else "rating"
    texts = ["source", *TRANSLATION_COLUMNS[feedback]]
    if missing := [name for name in [*texts, column] if name not in table]:
        raise UserError(f"{path} has no column {missing[0]}.")
    if feedback == "pairwise":
        value = table[column].map({"a": 1.0, "b": -1.0, "tie": 0.0})
        swap = table["translation_a"] > table["translation_b"]
        table.loc[swap, texts[1:]] = table.loc[swap, texts[:0:-1]].to_numpy()
        value = value.mask(swap, -value)
    else:
        value = pd.to_numeric(table[column], errors="coerce")
    if value.isna().any():
        raise UserError(f"{path}, row {value.isna().idxmax()}: cannot read the {column}.")
    table["value"] = value if higher_is_better else -value
    table["rater"] = table.get("rater", "")
    table["item"] = table.groupby(["item"] if "item" in table else texts, sort=False).ngroup()
    return Ratings(feedback, table.reset_index(drop=True))
