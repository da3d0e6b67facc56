"""From the files that WMT published to rating tables with texts."""

import csv
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from hbfl.data.wmt_ted import remotes
from hbfl.data.wmt_ted.corpora import segments
from hbfl.io import UserError, digest_texts, read_lines, read_text
from hbfl.io.downloads import Remote

Fetch = Callable[[Remote], Path]


class _TestSet:
    """A year's texts, by the segment's position in the source file (from 1)."""

    def __init__(self, files: Mapping[str, Remote], fetch: Fetch) -> None:
        self.texts = {name: segments(read_text(fetch(remote))) for name, remote in files.items()}
        self.keys = list(self.texts["source"])

    def column(self, names: Iterable[str], positions: Iterable[int]) -> list[str]:
        """Systems joined with + had the same output, so the first stands for all."""
        return [
            self.texts[name.split("+")[0]][self.keys[position - 1]]
            for name, position in zip(names, positions, strict=True)
        ]

    def complete(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the source, the reference, and a translation for each system column."""
        systems = table.filter(like="system").columns
        names: dict[str, Iterable[str]] = {
            "source": ["source"] * len(table),
            **{c.replace("system", "translation"): table[c] for c in systems},
            "reference": ["reference"] * len(table),
        }
        return table.assign(**{c: self.column(n, table["segment"]) for c, n in names.items()})


def wmt17_assessments(fetch: Fetch) -> pd.DataFrame:
    """Direct assessment from 0 to 100, restored from z-scores, without the control items."""
    paths = fetch(remotes.ASSESSMENTS), fetch(remotes.ASSESSORS)
    changed = UserError(f"{paths[0]} or {paths[1].name} is not the expected file: delete both.")
    try:
        rows = pd.read_csv(paths[0], sep="\t", quoting=csv.QUOTE_NONE)
        rows = rows[rows["type"].isin(["SYSTEM", "REPEAT"])]
        printed = [line.removeprefix("[1] ").strip('"') for line in read_lines(paths[1])]
        scales = pd.DataFrame({"mean": printed[1::3], "sd": printed[2::3]}, index=printed[::3])
        mean, sd = scales.astype(float).loc[rows["WorkerId"]].to_numpy().T
    except (KeyError, ValueError) as error:
        raise changed from error
    table = pd.DataFrame(
        {
            "rater": [f"rater{code + 1}" for code in rows["WorkerId"].factorize()[0]],
            "rating": (rows["score"] * sd + mean).round().astype(int),
            "system": rows["sys_id"],
            "segment": rows["sid"],
        }
    )
    if digest_texts(map(str, table.to_numpy().flat)) != remotes.ASSESSMENTS_DIGEST:
        raise changed
    return _TestSet(remotes.NEWS_2017, fetch).complete(table)


def wmt16_rankings(fetch: Fetch) -> pd.DataFrame:
    rows = pd.read_csv(fetch(remotes.RANKINGS))
    lead = rows["system2rank"] - rows["system1rank"]
    systems = rows[["system1Id", "system2Id"]].replace(r"newstest2016\.|\.de-en", "", regex=True)
    table = pd.DataFrame(
        {
            "rater": rows["judgeID"],
            "preference": np.select([lead > 0, lead < 0], ["a", "b"], "tie"),
            "system_a": systems["system1Id"],
            "system_b": systems["system2Id"],
            "segment": rows["srcIndex"],
        }
    )
    return _TestSet(remotes.NEWS_2016, fetch).complete(table)
