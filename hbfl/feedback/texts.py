"""Joining to judgements what they lack: their texts, or the systems that a study hid."""

from collections import Counter
from pathlib import Path

import pandas as pd

from hbfl.feedback.columns import find_columns, standard_columns
from hbfl.feedback.formats.rankings import parse_xml
from hbfl.feedback.formats.records import frame, has, records
from hbfl.feedback.names import KNOWN_NAMES
from hbfl.io import UserError
from hbfl.io.tables import Table, read_tables
from hbfl.io.tables.table import file_format

_TEXTS = ["source", "translation", "translation_a", "translation_b", "reference"]
_BATCH_NAMES = {
    "itemID": "segment",
    "targetID": "system",
    "documentID": "document",
    "sourceText": "source",
    "targetText": "translation",
}


def read_texts(path: Path) -> pd.DataFrame:
    """A table of texts, an Appraise batch file, or the input XML of an Appraise ranking."""
    if file_format(path) == ".xml":
        rows = frame(
            (
                segment.get("id"),
                {
                    "segment": segment.get("id"),
                    "system": output.get("system", "").replace(",", "+"),
                    "source": segment.findtext("source"),
                    "reference": segment.findtext("reference"),
                    "translation": output.text,
                },
            )
            for segment in parse_xml(path).iter("seg")
            for output in segment.iter("translation")
        )
        table = Table(rows, str(path), path.stem, "segment")
    else:
        table = read_tables(path, KNOWN_NAMES)[0]
    if has(table, "items") or has(table, "targetText"):
        items = (item for _, row in records(table) for item in row.get("items") or [row])
        rows = frame(
            (place, {ours: item[theirs] for theirs, ours in _BATCH_NAMES.items() if theirs in item})
            for place, item in enumerate(items, 1)
            if item.get("itemType", "TGT") in {"TGT", "CHK"}
        )
        table = Table(rows, str(path), path.stem, "item")
    return standard_columns(table, find_columns(table, {}))


def join_texts(rows: pd.DataFrame, texts: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Match on `item`, or else on segment and system, and on the document where both have one."""
    if "item" in rows and "item" in texts:
        return rows.assign(**_look_up(rows[["item"]], texts, path))
    keys = [key for key in ("document", "segment") if key in rows and key in texts]
    if not keys and "source" in rows and {"source", "translation"} <= set(texts):
        return _add_origins(rows, texts)
    sides = [side for side in ("", "_a", "_b") if f"system{side}" in rows]
    if "segment" not in keys or not sides or not {"system", "translation"} <= set(texts):
        raise UserError(f"{path} and the ratings must share item, or segment and system, columns.")
    # An output that systems share stands for each of them.
    texts = texts.assign(system=texts["system"].str.split("+")).explode("system")
    for side in sides:
        systems = rows[f"system{side}"].str.split("+").str[0]
        found = _look_up(rows[keys].assign(system=systems), texts, path)
        found[f"translation{side}"] = found.pop("translation")
        rows = rows.assign(**found)
    return rows


def _add_origins(rows: pd.DataFrame, key: pd.DataFrame) -> pd.DataFrame:
    """The systems and references that a study kept from its raters."""
    known = key.groupby(["source", "translation"]).first()
    for side in [side for side in ("", "_a", "_b") if f"translation{side}" in rows]:
        found = known.reindex(pd.MultiIndex.from_frame(rows[["source", f"translation{side}"]]))
        names = {"system": f"system{side}", "reference": "reference"}
        rows = rows.assign(
            **{new: found[old].fillna("").tolist() for old, new in names.items() if old in found}
        )
    return rows


def drop_expanded(rows: pd.DataFrame, skipped: Counter[str]) -> pd.DataFrame:
    """Systems with equal output are ranked once but exported apart: keep what the rater saw."""
    a, b = rows["translation_a"], rows["translation_b"]
    seen = rows[["rater", "ranking", "segment"]].assign(x=a.where(a < b, b), y=b.where(a < b, a))
    unseen = (a == b) | seen.duplicated()
    skipped["pairs that only repeat an identical output"] += int(unseen.sum())
    return rows[~unseen]


def _look_up(keys: pd.DataFrame, texts: pd.DataFrame, path: Path) -> dict[str, list[str]]:
    names = list(keys.columns)
    columns = [column for column in _TEXTS if column in texts]
    matches = texts[names + columns].drop_duplicates()
    joined = keys.merge(matches, how="left", on=names, indicator=True)
    faults = {
        "different texts": matches[matches.duplicated(names)].merge(keys.drop_duplicates()),
        "no text": joined[joined["_merge"] == "left_only"],
    }
    for fault, examples in faults.items():
        if len(examples):
            which = ", ".join(f"{name} {examples[name].iloc[0]}" for name in names)
            raise UserError(f"{path} has {fault} for {which}.")
    return {column: joined[column].tolist() for column in columns}
