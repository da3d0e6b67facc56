"""A study numbers each rater's rows, so that neither sorting nor copying them changes a result."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from hbfl.feedback.names import ORDER
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key


def as_shown(table: Table) -> Table:
    """In the order that the rater met the rows, which decides what is a first judgement."""
    if (numbers := _numbers(table)) is None:
        return table
    rows = table.rows.iloc[numbers.to_numpy().argsort(kind="stable")]
    return replace(table, rows=rows)


def refuse_copies(judgements: Sequence[pd.DataFrame], tables: Sequence[Table]) -> None:
    """A second copy of a sheet would pass for a rater who repeats every answer perfectly."""
    origins: dict[tuple[str, str, float], str] = {}
    for rows, table in zip(judgements, tables, strict=True):
        if (numbers := _numbers(table)) is None or "source" not in rows:
            continue
        shown = rows.join(numbers.dropna().groupby(level=0).first().rename(ORDER), how="inner")
        for key in zip(shown["rater"].str.casefold(), shown["source"], shown[ORDER], strict=True):
            if origins.setdefault(key, table.origin) != table.origin:
                raise UserError(
                    f"{origins[key]} and {table.origin} both hold row {key[2]:g} of the rater "
                    f"{key[0]}. Keep one copy of each rater's answers."
                )


def _numbers(table: Table) -> pd.Series[float] | None:
    keys = list(map(column_key, table.rows.columns))
    if ORDER not in keys:
        return None
    return pd.to_numeric(table.rows.iloc[:, keys.index(ORDER)], errors="coerce").astype(float)
