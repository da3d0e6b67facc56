"""Preference data as TRL and the Hugging Face hub hold it. It has no ties, and seldom raters."""

from collections import Counter
from typing import Any

import pandas as pd
from rapidfuzz.distance import Prefix

from hbfl.feedback.formats.records import Record, frame, has, nested, records
from hbfl.io.tables import Table

_LABELS = {"true": "1", "false": "0"}


def from_chosen(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    if not has(table, "chosen", "rejected"):
        return None
    return frame((place, _pair(row)) for place, row in records(table))


def from_labels(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    if not has(table, "prompt", "completion", "label"):
        return None
    return table.rows.assign(
        source=[_text(nested(cell)) for cell in table.rows["prompt"]],
        translation=[_text(nested(cell)) for cell in table.rows["completion"]],
        rating=[_LABELS.get(str(label).lower(), label) for label in table.rows["label"]],
    )


def _pair(row: Record) -> Record:
    chosen, rejected = nested(row["chosen"]) or "", nested(row["rejected"]) or ""
    prompt = nested(row.get("prompt") or row.get("source"))
    if not prompt and _is_chat(chosen):
        prompt = chosen[:-1]
    elif not prompt:
        # Both start with the prompt, which ends at a line break, or else at a word's end.
        shared = chosen[: Prefix.similarity(chosen, rejected)]
        prompt = shared[: shared.rfind("\n" if "\n" in shared else " ") + 1]
        chosen, rejected = chosen[len(prompt) :], rejected[len(prompt) :]
    texts = {"translation_a": _text(chosen), "translation_b": _text(rejected)}
    return row | {"source": _text(prompt), **texts, "preference": "a"}


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(m, dict) and "content" in m for m in value)


def _text(value: Any) -> Any:
    """A conversation stands for its last message."""
    return value[-1]["content"] if value and _is_chat(value) else value
