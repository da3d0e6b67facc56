"""Pearmut's download of annotations, and the log on its server."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from hbfl.feedback.formats.records import Record, frame, has, name_answer, records
from hbfl.io.tables import Table

_RESET = "__RESET__"


def from_log(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    """An entry is a user's answers to a document. A later one replaces it, and a reset all."""
    entries = list(records(table)) if has(table, "annotation", "item_i", "user_id") else []
    if len(table.rows) == 1 and not entries:  # several campaigns, each under its name
        logs = [(name, log) for name, log in table.rows.iloc[0].items() if isinstance(log, list)]
        entries = [
            (number, entry | {"campaign": name})
            for name, log in logs
            for number, entry in enumerate(log, 1)
            if isinstance(entry, dict) and {"annotation", "user_id"} <= entry.keys()
        ]
    if not entries:
        return None
    latest: dict[Any, dict[Any, list[tuple[Any, Record]]]] = {}
    for place, entry in entries:
        own = latest.setdefault((entry.get("campaign"), entry["user_id"]), {})
        if entry["annotation"] == _RESET:
            skipped["answers that were reset"] += sum(map(len, own.values()))
            own.clear()
        elif isinstance(entry["item_i"], int):  # the others are welcomes, forms and checks
            rows = [(place, row) for row in _judgements(entry, skipped)]
            key = entry["item_i"], frozenset(row["system"] for _, row in rows)
            skipped["answers that the rater revised"] += len(own.get(key, []))
            own[key] = rows
    kept = frame(row for own in latest.values() for rows in own.values() for row in rows)
    sliders = [name for name in kept.columns if name.startswith("sliders.")]
    return name_answer(kept, sliders) if sliders else kept


def _judgements(entry: Record, skipped: Counter[str]) -> Iterator[Record]:
    for item, answers in zip(entry["item"], entry["annotation"], strict=True):
        for system, answer in answers.items() if isinstance(answers, dict) else ():
            if item.get("validation"):
                skipped["control, tutorial or whole-document rows"] += 1
                continue
            rating = {f"sliders.{name}": v for name, v in (answer.get("sliders") or {}).items()}
            yield {
                "rater": entry["user_id"],
                "source": item.get("src"),
                "translation": item["tgt"][system],
                "reference": item.get("ref"),
                "system": system,
                "campaign": entry.get("campaign"),
                "textfield": answer.get("textfield"),
                **(rating or {"rating": answer.get("score")}),
            }
