"""Appraise's ranking XML and WMT's ranking CSV, expanded into pairs. They hold no texts."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd

from hbfl.feedback.formats.records import Record, frame, has, records
from hbfl.io import UserError
from hbfl.io.reading import read_bytes
from hbfl.io.tables import Table


class _Screen(NamedTuple):
    """What one rater ranked at one time. Rank 1 is best, and -1 is unranked."""

    place: Any
    rater: str | None
    segment: str | None
    ranks: list[tuple[str, str]]  # system, rank
    ranking: Any


def from_csv(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    if not has(table, "srcindex", "judgeid", "system1id", "system1rank"):
        return None
    slots = [n for n in range(1, 6) if has(table, f"system{n}id", f"system{n}rank")]
    languages = ["srclang", "trglang"]
    several = has(table, *languages) and table.rows.value_counts(languages).size > 1
    screens = (
        _Screen(
            place,
            row["judgeid"],
            (f"{row['srclang']}-{row['trglang']} " if several else "") + str(row["srcindex"]),
            [(row[f"system{n}id"], row[f"system{n}rank"]) for n in slots],
            row.get("rankingid", place),
        )
        for place, row in records(table)
    )
    return frame(_pairs(table, screens, skipped))


def parse_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(path))
    except ElementTree.ParseError as error:
        raise UserError(f"{path} is not valid XML: {error}.") from error


def read_xml(path: Path, skipped: Counter[str]) -> Table:
    root = parse_xml(path)
    judged = [(item, item) for item in root.iter("ranking-item")]
    judged += [(task, r) for task in root.iter("ranking-task") for r in task.iter("ranking-result")]
    if not judged:
        raise UserError(f"{path} is not an Appraise ranking export.")
    screens = (
        _Screen(
            place,
            result.get("user"),
            task.get("id"),
            [
                (output.get("system", "").replace(",", "+"), output.get("rank", "-1"))
                for output in result.iter("translation")
            ],
            place,
        )
        for place, (task, result) in enumerate(judged, 1)
    )
    table = Table(pd.DataFrame(), str(path), path.stem, "ranking")
    return Table(frame(_pairs(table, screens, skipped)), table.origin, table.name, table.unit)


def _pairs(
    table: Table, screens: Iterable[_Screen], skipped: Counter[str]
) -> Iterator[tuple[Any, Record]]:
    for screen in screens:
        try:
            ranks = [(name, int(rank)) for name, rank in screen.ranks if name != "PLACEHOLDER"]
        except (TypeError, ValueError) as error:
            raise table.error(screen.place, "rank", "ranks must be whole numbers.") from error
        ranked = [(name, rank) for name, rank in ranks if rank > 0]
        skipped["rankings without two ranks"] += len(ranked) < 2
        shared = {"rater": screen.rater, "segment": screen.segment, "ranking": screen.ranking}
        for (a, rank_a), (b, rank_b) in combinations(ranked, 2):
            choice = "tie" if rank_a == rank_b else "a" if rank_a < rank_b else "b"
            yield screen.place, shared | {"system_a": a, "system_b": b, "preference": choice}
