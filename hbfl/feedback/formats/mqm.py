"""MQM: a translation's rating is minus the sum of its errors' weights."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from hbfl.feedback.columns import as_text, match_names
from hbfl.feedback.formats.records import has
from hbfl.feedback.options import MqmWeights, ReadOptions
from hbfl.io.tables import Table, column_key

_CHECK = "hotw_test"  # Google's attention check, whose text has an error put in on purpose
_NO_ERROR = {"", "none", "no_error", "neutral", "undecided", _CHECK}
_SEVERITIES = {"critical", "major", "minor", "no_error", "neutral", _CHECK}
_GOOGLE = ["system", "doc", "docsegid", "globalsegid", "rater", "source", "target"]
_GOOGLE += ["category", "severity"]
_MARK = re.compile("</?v>")
_IDS = ["doc", "doc_id", "docsegid", "globalsegid", "seg_id"]


def weight(severity: object, category: object, weights: MqmWeights) -> float:
    severity, category = column_key(severity), column_key(category)
    if severity in _NO_ERROR or re.search("source_(issue|error)|reinterpretation", category):
        return 0
    if severity not in ("critical", "major", "minor"):
        raise ValueError(f"the severity {severity} has no weight")
    if category.startswith("non_translation"):
        return weights.non_translation
    if severity == "minor" and re.search(r"(^|\W)punctuation", category):
        return weights.minor_punctuation
    return float(getattr(weights, severity))


def span_rating(spans: Iterable[Mapping[str, Any]], weights: MqmWeights) -> float:
    errors = (
        (span.get("severity"), span.get("error_type", span.get("category"))) for span in spans
    )
    return round(0 - sum(weight(*error, weights) for error in errors), 9)


def from_errors(table: Table, skipped: Counter[str], options: ReadOptions) -> pd.DataFrame | None:
    """A row for each error, or one for none, as Google publishes them."""
    if has(table, "8") and table.rows["8"].map(column_key).isin(_SEVERITIES).all():  # no header
        table = replace(table, rows=table.rows.iloc[:, :9].set_axis(_GOOGLE, axis=1))
    matches = match_names(list(table.rows.columns), options.columns).items()
    found = {column: table.rows.columns[at[0]] for column, at in matches}
    if not has(table, "category", "severity") or found.keys() & {"rating", "preference"}:
        return None
    rows = table.rows.loc[:, ~table.rows.columns.duplicated()].apply(as_text)
    texts = [found[column] for column in ("source", "translation") if column in found]
    rows[texts] = rows[texts].map(lambda text: _MARK.sub("", text)).apply(as_text)
    ids = [
        name for name in [*_IDS, found.get("segment", ""), found.get("item", "")] if name in rows
    ]
    keys = [found[column] for column in ("rater", "system") if column in found]
    keys += ids if set(ids) - {"doc", "doc_id"} and "system" in found else ids + texts
    judgement = rows.groupby(list(dict.fromkeys(keys)), sort=False).ngroup().to_numpy()
    errors = zip(rows["severity"], rows["category"], strict=True)
    penalties = pd.Series([weight(*error, options.mqm) for error in errors], rows.index)
    rows["rating"] = (0 - penalties.groupby(judgement).transform("sum")).round(9)
    checks_last = (rows["severity"].map(column_key) == _CHECK).to_numpy().argsort(kind="stable")
    first = checks_last[~pd.Series(judgement[checks_last]).duplicated()]
    rows = rows.iloc[sorted(first, key=judgement.__getitem__)]
    if "translation" not in options.columns:  # however short its texts
        rows = rows.rename(columns={found.get("translation", ""): "translation"})
    return rows.drop(columns=["category", "severity", "comment", "metadata"], errors="ignore")
