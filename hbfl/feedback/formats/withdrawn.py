"""Prodigy and Mechanical Turk export a plain table, in which some rows do not count."""

from collections import Counter
from dataclasses import replace

from hbfl.feedback.formats.records import has
from hbfl.io.tables import Table


def without_withdrawn(table: Table, skipped: Counter[str]) -> Table:
    rows = table.rows
    if has(table, "HITId", "AssignmentStatus"):
        counted = rows["AssignmentStatus"] != "Rejected"
    elif has(table, "answer", "_view_id") or has(table, "answer", "_task_hash"):
        # Beside another question, `answer` says whether the item was rated at all.
        binary = not any(has(table, name) for name in ("score", "rating", "accept"))
        counted = rows["answer"].isin(["accept", "reject"] if binary else ["accept"])
        if raters := [name for name in ("_annotator_id", "_session_id") if name in rows]:
            rows = rows if "rater" in rows else rows.assign(rater=rows[raters[0]])
    else:
        return table
    skipped["rejected or ignored"] += int((~counted).sum())
    return replace(table, rows=rows[counted], typed=None)
