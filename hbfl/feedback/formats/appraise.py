"""Direct assessment and error span scores from Appraise and WMT. They hold no texts."""

from collections import Counter

import pandas as pd

from hbfl.feedback.formats.records import has
from hbfl.io.tables import Table

_FIRST = ["rater", "system", "segment", "type", "source_lang", "target_lang", "rating"]
_RATED, _CONTROLS = {"TGT", "CHK", "SYSTEM", "REPEAT"}, {"BAD", "REF", "BAD_REF"}


def from_scores(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    """The export has no header: its fourth column, the item type, gives it away."""
    raw = table.rows
    if not has(table, "8") or not raw["3"].isin(_RATED | _CONTROLS).all():
        return None
    rows = raw.iloc[:, :7].set_axis(_FIRST, axis=1)
    unwanted = rows["system"].str.contains("tutorial")
    if by_document := has(table, "11") and raw["8"].str.lower().isin(["true", "false"]).all():
        rows["document"] = raw["7"]
        unwanted |= (raw["8"].str.lower() == "true") | raw["7"].str.contains("#bad|tutorial")
    rows["rating"] = rows["rating"].replace("None", "")
    rows = _rated(rows, unwanted, skipped)
    if by_document or not has(table, "10") or raw["7"].str.fullmatch(r"[\d.]+").all():
        start = raw["10" if by_document else "7"]
        rows = _join_systems(rows.assign(start=start))
    if (rows["source_lang"] + rows["target_lang"]).nunique() > 1:
        rows["segment"] = rows["source_lang"] + "-" + rows["target_lang"] + " " + rows["segment"]
    return rows


def from_wmt_assessments(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    if not has(table, "workerid", "sys_id", "sid", "type", "score"):
        return None
    return _rated(table.rows, pd.Series(False, table.rows.index), skipped)


def _rated(rows: pd.DataFrame, unwanted: "pd.Series[bool]", skipped: Counter[str]) -> pd.DataFrame:
    unwanted = unwanted | rows["type"].isin(_CONTROLS)
    skipped["control, tutorial or whole-document rows"] += int(unwanted.sum())
    return rows[~unwanted]


def _join_systems(rows: pd.DataFrame) -> pd.DataFrame:
    """One judgement of systems with the same output is exported once per system: undo that."""
    same = [name for name in rows.columns if name != "system"]
    systems = rows.groupby(same)["system"].transform(lambda names: "+".join(sorted(set(names))))
    return rows.assign(system=systems).drop_duplicates()
