"""Joining to judgements what they lack: their texts, or the systems that a study hid."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from hbfl.feedback.columns import as_text, find_columns, standard_columns
from hbfl.feedback.formats.rankings import parse_xml
from hbfl.feedback.formats.records import Record, frame, has, records
from hbfl.feedback.names import BATCH, CHOICE, KNOWN_NAMES
from hbfl.feedback.options import Unreadable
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
        rows = frame(enumerate(_batch_items(table), 1))
        table = Table(rows, str(path), path.stem, "item")
    texts = standard_columns(table, find_columns(table, {}))
    return texts.assign(**{n: as_text(table.rows[n]) for n in (BATCH, CHOICE) if has(table, n)})


def _batch_items(table: Table) -> Iterator[Record]:
    for place, row in records(table):
        batch = {BATCH: (row.get("task") or {}).get("batchNo", place)} if row.get("items") else {}
        for item in row.get("items") or [row]:
            if item.get("itemType", "TGT") in {"TGT", "CHK"}:
                yield batch | {new: item[old] for old, new in _BATCH_NAMES.items() if old in item}


def refuse_without_batches(rows: pd.DataFrame, path: Path) -> None:
    """Appraise numbers items within a batch, so the same ids may be different texts."""
    for file in sorted(path.parent.glob("*[bB]atch*.json")) if BATCH in rows else ():
        with suppress(UserError, AttributeError):
            texts = read_texts(file)
            if BATCH in texts and set(rows["document"]) <= set(texts.get("document", [])):
                break
    else:
        return
    problem = f"{path} has only positions in batches for ids, and {file} says what they stand for."
    raise Unreadable(problem, {"texts": [file]})


def join_texts(rows: pd.DataFrame, paths: Sequence[Path]) -> pd.DataFrame:
    """Match on `item`, or else on segment and system, and on the document where both have one."""
    texts, path = pd.concat(map(read_texts, paths)).fillna(""), " and ".join(map(str, paths))
    if "item" in rows and "item" in texts:
        return rows.assign(**_look_up(rows[["item"]], texts, path))
    keys = [key for key in ("document", "segment") if key in rows and key in texts]
    if not keys and "source" in rows and {"source", "translation"} <= set(texts):
        if rows.filter(like="translation").columns.size:
            return _add_origins(rows, texts)
        return rows.assign(**_look_up(rows[["source"]], texts, path))
    sides = [side for side in ("", "_a", "_b") if f"system{side}" in rows]
    if "segment" not in keys or not sides or not {"system", "translation"} <= set(texts):
        raise UserError(f"{path} and the ratings must share item, or segment and system, columns.")
    # An output that systems share stands for each of them.
    texts = texts.assign(system=texts["system"].str.split("+")).explode("system")
    if BATCH in rows and BATCH in texts:
        rows = rows.assign(**{BATCH: _batches(rows, texts, keys)})
        keys.append(BATCH)
    for side in sides:
        systems = rows[f"system{side}"].str.split("+").str[0]
        found = _look_up(rows[keys].assign(system=systems), texts, path)
        found[f"translation{side}"] = found.pop("translation")
        rows = rows.assign(**found)
    return rows


def _batches(rows: pd.DataFrame, texts: pd.DataFrame, keys: list[str]) -> list[str]:
    """For each row, of the batches that hold its ids, the one with most of its rater's ids."""
    ids = [*keys, "system"]
    own = rows.assign(system=rows["system"].str.split("+").str[0], row=range(len(rows)))
    held = own.merge(texts[[*ids, BATCH]].drop_duplicates(), on=ids, suffixes=("_given", ""))
    shared = held.groupby(["rater", BATCH])["row"].transform("size")
    best = held.assign(fit=2 * shared + (held[BATCH] == held[f"{BATCH}_given"]))
    best = best[best["fit"] == best.groupby("row")["fit"].transform("max")]
    wording = best.merge(texts, on=[*ids, BATCH], suffixes=("_own", "")).groupby("row")
    if (wording["translation"].nunique() > 1).any():
        raise UserError(
            "Several batches have different texts under the ids of one rater's answers. "
            "Export the scores with --batch-info."
        )
    return best.groupby("row")[BATCH].first().reindex(range(len(rows)), fill_value="").tolist()


def _add_origins(rows: pd.DataFrame, key: pd.DataFrame) -> pd.DataFrame:
    """The systems and references that a study kept from its raters."""
    known = key.groupby(["source", "translation"]).first()
    if CHOICE not in known and known.get("system", pd.Series([""])).str.match(r"\d+: ").all():
        known[CHOICE] = "informative"  # a key from before there was a choice
    for side in [side for side in ("", "_a", "_b") if f"translation{side}" in rows]:
        found = known.reindex(pd.MultiIndex.from_frame(rows[["source", f"translation{side}"]]))
        names = {"system": f"system{side}", "reference": "reference", CHOICE: CHOICE}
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


def _look_up(keys: pd.DataFrame, texts: pd.DataFrame, path: str) -> dict[str, list[str]]:
    names = list(keys.columns)
    columns = [column for column in _TEXTS if column in texts and column not in names]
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
