"""Direct assessment and error span scores from Appraise and WMT. They hold no texts."""

import re
from collections import Counter

import pandas as pd

from hbfl.feedback.columns import as_text
from hbfl.feedback.formats.mqm import span_rating
from hbfl.feedback.formats.records import has, nested
from hbfl.feedback.names import BATCH
from hbfl.feedback.options import ReadOptions
from hbfl.io.tables import Table

_FIRST = ["rater", "system", "segment", "type", "source_lang", "target_lang", "rating"]
_RATED, _CONTROLS = {"TGT", "CHK", "SYSTEM", "REPEAT"}, {"BAD", "REF", "BAD_REF"}
_FILLERS = "#bad|#dup|#incomplete|tutorial|^canary$"  # in a document's id


def from_scores(table: Table, skipped: Counter[str], options: ReadOptions) -> pd.DataFrame | None:
    """The export has no header: its fourth column, the item type, gives it away."""
    raw = table.rows
    if not has(table, "8") or not raw["3"].isin(_RATED | _CONTROLS).all():
        return None
    raw = raw.apply(as_text)
    rows = raw.iloc[:, :7].set_axis(_FIRST, axis=1)
    rows["rating"] = rows["rating"].replace("None", "")
    unwanted = rows["system"].str.contains("tutorial")
    if by_document := has(table, "11") and raw["8"].str.lower().isin(["true", "false"]).all():
        rows["document"] = raw["7"]
        unwanted |= (raw["8"].str.lower() == "true") | raw["7"].str.contains(_FILLERS)
        if rows["rating"].isin(["0", "0.0"]).all():  # an MQM campaign has no slider
            rows["rating"] = [span_rating(nested(spans) or [], options.mqm) for spans in raw["9"]]
        rows[BATCH] = raw["12"] if has(table, "13") else rows["rater"].map(_batch_of_login)
    rows = _rated(rows, unwanted, skipped)
    if by_document:
        rows = _last_answers(rows, raw["11"], skipped)
    if by_document or not has(table, "10") or raw["7"].str.fullmatch(r"[\d.]+").all():
        start = raw["10" if by_document else "7"]
        rows = _join_systems(rows.assign(start=start))
    if (rows["source_lang"] + rows["target_lang"]).nunique() > 1:
        rows["segment"] = rows["source_lang"] + "-" + rows["target_lang"] + " " + rows["segment"]
    return rows


def _batch_of_login(login: str) -> str:
    """Logins end in a number in hex, which is the batch's if each has one batch of its own."""
    return str(int(found[0], 16)) if (found := re.search("[0-9a-f]{2}$", login)) else ""


def _last_answers(rows: pd.DataFrame, ends: pd.Series[str], skipped: Counter[str]) -> pd.DataFrame:
    """Each change of mind is exported as a row of its own."""
    in_time = rows.loc[ends[rows.index].astype(float).sort_values(kind="stable").index]
    revised = in_time.duplicated(rows.columns.drop("rating"), keep="last")
    skipped["answers that the rater revised"] += int(revised.sum())
    return in_time[~revised].sort_index()


def from_wmt_assessments(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    if not has(table, "workerid", "sys_id", "sid", "type", "score"):
        return None
    return _rated(table.rows, pd.Series(False, table.rows.index), skipped)


def _rated(rows: pd.DataFrame, unwanted: pd.Series[bool], skipped: Counter[str]) -> pd.DataFrame:
    unwanted = unwanted | rows["type"].isin(_CONTROLS)
    skipped["control, tutorial or whole-document rows"] += int(unwanted.sum())
    return rows[~unwanted]


def _join_systems(rows: pd.DataFrame) -> pd.DataFrame:
    """One judgement of systems with the same output is exported once per system: undo that."""
    same = [name for name in rows.columns if name != "system"]
    systems = rows.groupby(same)["system"].transform(lambda names: "+".join(sorted(set(names))))
    return rows.assign(system=systems).drop_duplicates()
