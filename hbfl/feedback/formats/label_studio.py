"""Label Studio's JSON, JSON-MIN and CSV exports. Drafts and predictions are not ratings."""

from collections import Counter
from typing import Any

import pandas as pd

from hbfl.feedback.columns import match_columns, match_names
from hbfl.feedback.formats.records import frame, has, name_answer, nested, records
from hbfl.feedback.names import ASSIGNED, KNOWN_NAMES
from hbfl.feedback.values import all_preferences, preference
from hbfl.io.tables import Table, column_key

_ANSWER_KEYS = ("rating", "number", "selected", "choices")
_REPEATED = "one annotation has several answers here. Give each question a control of its own."


def from_tasks(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    if not (has(table, "data", "annotations") or has(table, "data", "completions")):
        return None
    rows, controls = [], set[str]()
    for place, task in records(table):
        data = {"segment": task.get("id"), **{column_key(k): v for k, v in task["data"].items()}}
        for annotation in task.get("annotations") or task.get("completions") or []:
            if annotation.get("was_cancelled") or annotation.get("skipped"):
                skipped["cancelled"] += 1
                continue
            answers, texts = {}, {}
            for result in annotation.get("result") or []:
                if any(key in result.get("value", {}) for key in _ANSWER_KEYS):
                    if (control := column_key(result["from_name"])) in answers:
                        raise table.error(place, control, _REPEATED)
                    answers[control] = _answer(result["value"], result.get("to_name", ""))
                elif match_names([result.get("from_name")], {}).get("correction"):
                    texts["correction"] = " ".join(result["value"].get("text", []))
            controls |= answers.keys()
            rows.append((place, data | texts, _rater(annotation.get("completed_by")), answers))
    # A control wins over a data key of the same name, even where it was left unanswered.
    blank = dict.fromkeys(controls)
    merged = frame((at, data | {"rater": who} | blank | given) for at, data, who, given in rows)
    return name_answer(_tell_apart(merged), controls)


def from_flat(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    if not has(table, "annotator", "annotation_id"):
        return None
    rows = table.rows.copy()
    controls, choices = [], []
    for name, cells in table.rows.items():
        values = [nested(cell) for cell in cells]
        given = [value for value in values if value not in (None, "")]
        if given and all(map(_is_control, given)):
            rows[name] = pd.Series([_answer(value) for value in values], rows.index, object)
            controls.append(str(name))
        elif name not in KNOWN_NAMES and all_preferences(given):
            choices.append(str(name))  # Choices are exported as bare text, just like the data
    rows["rater"] = [_rater(nested(cell)) for cell in rows["annotator"]]
    rows = _tell_apart(rows)
    if has(table, "id") and not has(table, "segment"):
        rows["segment"] = rows["id"]
    if not controls and match_columns(table, {}).keys() & {"rating", "preference"}:
        return rows
    return name_answer(rows, controls or choices)


def _tell_apart(rows: pd.DataFrame) -> pd.DataFrame:
    """Raters who share a login, or each run their own server, all have the same account."""
    shared = ASSIGNED in rows and rows["rater"].mask(rows["rater"] == "").nunique() == 1
    return rows.assign(rater=rows[ASSIGNED]) if shared else rows


def _is_control(value: Any) -> bool:
    value = value[0] if isinstance(value, list) and value else value
    return isinstance(value, dict) and any(key in value for key in _ANSWER_KEYS)


def _answer(value: Any, to_name: str = "") -> Any:
    """The plain answer inside a control's value. `left` is the first text that it points to."""
    if isinstance(value, list) and len(value) == 1:
        return _answer(value[0])
    if isinstance(value, list):  # as text, so that several answers never pass for several raters
        return " and ".join(str(_answer(part)) for part in value)
    if not isinstance(value, dict):
        return value
    answer = next(value[key] for key in _ANSWER_KEYS if key in value)
    if "selected" in value and preference(to_name.split(",")[0]) == -1:
        return {"left": "b", "right": "a"}.get(answer, answer)
    return _answer(answer)


def _rater(who: Any) -> Any:
    return who.get("email") or who.get("id") if isinstance(who, dict) else who
