"""Argilla's nested and flat exports. Suggestions are a model's guesses, not ratings."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from hbfl.feedback.formats.records import Record, frame, has, name_answer, nested, records
from hbfl.feedback.names import CAVEAT
from hbfl.feedback.values import preference
from hbfl.io.tables import Table

Response = tuple[str, Any, Any, str]  # question, user, value, status


def from_nested(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    if not has(table, "fields", "responses"):
        return None
    parsed = [
        (
            place,
            {"segment": record.get("id"), **(record.get("metadata") or {}), **record["fields"]},
            [
                (question, given["user_id"], given["value"], given.get("status") or "submitted")
                for question, responses in (record["responses"] or {}).items()
                for given in responses
            ],
        )
        for place, record in records(table)
    ]
    rows = _one_row_per_user(table, parsed, skipped)
    answers = (a for _, r in records(table) for q in (r["responses"] or {}).values() for a in q)
    if not all("status" in answer for answer in answers):
        rows[CAVEAT] = "Argilla's nested export does not mark drafts, so any count as ratings"
    return rows


def from_flat(table: Table, skipped: Counter[str]) -> pd.DataFrame | None:
    columns = map(str, table.rows.columns)
    questions = [name.removesuffix(".responses") for name in columns if name.endswith(".responses")]
    if not questions:
        return None
    parsed = []
    for place, record in records(table):
        responses: list[Response] = []
        for question in questions:
            values, users, states = (
                nested(record.get(f"{question}.responses{part}")) or []
                for part in ("", ".users", ".status")
            )
            given = zip(users, values, states or ["submitted"] * len(values), strict=True)
            responses += [(question, *response) for response in given]
        fields = {name: cell for name, cell in record.items() if "." not in name}
        parsed.append((place, {"segment": record.get("id"), **fields}, responses))
    return _one_row_per_user(table, parsed, skipped)


def _one_row_per_user(
    table: Table, parsed: Iterable[tuple[Any, Record, list[Response]]], skipped: Counter[str]
) -> pd.DataFrame:
    rows, questions = [], set()
    for place, fields, responses in parsed:
        answers: dict[Any, Record] = defaultdict(dict)
        unsent = {user for _, user, _, status in responses if status != "submitted"}
        skipped["not submitted"] += len(unsent)
        for question, user, value, _ in responses:
            if user not in unsent:
                answer = _ranking(value) if isinstance(value, list) else value
                if answer is None and value:
                    problem = "the ranking needs a and b with their ranks. Use a label question."
                    raise table.error(place, question, problem)
                answers[user][question] = answer
                questions.add(question)
        rows += [(place, fields | {"rater": user} | given) for user, given in answers.items()]
    return name_answer(frame(rows), questions)


def _ranking(options: list[Any]) -> str | None:
    """A bare list of names is in the form's order, not the rater's, so it is no answer."""
    ranks = {
        preference(option["value"]): option.get("rank")
        for option in options
        if isinstance(option, dict)
    }
    a, b = ranks.get(1), ranks.get(-1)
    if a is None or b is None:
        return None
    return "tie" if a == b else "a" if a < b else "b"
