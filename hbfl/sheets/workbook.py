"""A rater's workbook: instructions, the rows to rate, and the closing question."""

from collections.abc import Sequence
from io import BytesIO

import pandas as pd
from rich.cells import cell_len
from xlsxwriter import Workbook

from hbfl.feedback.names import CLOSING_COLUMNS
from hbfl.feedback.ratings import ANSWER, Feedback
from hbfl.io.tables.write import add_text_sheet
from hbfl.sheets.wording import ANSWERS, CORRECTION, GUIDANCE, LAST_QUESTION, QUESTION

_TEXT_WIDTH, _WIDTH = 120, 13  # of all text columns together, and of each other column
_LINE, _TALLEST = 15, 409  # points; the second is Excel's limit for a row


def workbook(
    rater: str, rows: pd.DataFrame, feedback: Feedback, corrections: bool = False
) -> bytes:
    with Workbook(file := BytesIO(), {"in_memory": True}) as book:
        _instructions(book, feedback, corrections)
        table = rows.assign(**{ANSWER[feedback]: ""})
        table = table.assign(correction="") if corrections else table
        table.insert(1, "rater", rater)
        _form(book, "Ratings", table, ANSWERS[feedback], QUESTION[feedback])
        closing = pd.DataFrame([[rater, feedback, LAST_QUESTION, ""]], columns=CLOSING_COLUMNS)
        _form(book, "Last question", closing, range(1, 11), LAST_QUESTION)
    return file.getvalue()


def _instructions(book: Workbook, feedback: Feedback, corrections: bool) -> None:
    sheet = book.add_worksheet("Instructions")
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 90, book.add_format({"text_wrap": True, "font_size": 13}))
    lines = [
        f"On the sheet Ratings, fill in the yellow column, {ANSWER[feedback]}.",
        QUESTION[feedback],
        *[f"The column correction is optional. {CORRECTION}"] * corrections,
        *GUIDANCE,
        "When you are done, answer the question on the last sheet, and save the file.",
    ]
    for number, line in enumerate(lines):
        sheet.write_string(2 * number, 0, line)


def _form(
    book: Workbook, title: str, table: pd.DataFrame, answers: Sequence[object], hint: str
) -> None:
    """The last column but any correction is the rater's, with a drop-down of `answers`."""
    sheet, last = add_text_sheet(book, title), len(table.columns) - 1 - ("correction" in table)
    cell = {"valign": "top", "align": "left", "border": 1, "border_color": "#CCCCCC"}
    plain, answer = book.add_format(cell), book.add_format(cell | {"bg_color": "#FFF7CC"})
    text = book.add_format(cell | {"text_wrap": True, "num_format": "@"})  # stays text if edited
    header = book.add_format({"bold": True, "bottom": 2})
    texts = table.filter(regex="source|translation|question|correction").columns
    width = _TEXT_WIDTH // max(2, len(texts))
    # Not every spreadsheet fits a row to its wrapped text.
    for row, length in enumerate(table[texts].map(cell_len).max(axis=1), 1):
        sheet.set_row(row, min(_TALLEST, _LINE * (length // (width - 4) + 1.5)))
    for column, (name, values) in enumerate(table.items()):
        sheet.set_column(column, column, width if name in texts else _WIDTH)
        sheet.write_string(0, column, name, header)
        style = text if name in texts else answer if column == last else plain
        sheet.write_column(1, column, values.tolist(), style)
    choices = {"validate": "list", "source": list(answers), "input_message": hint}
    sheet.data_validation(1, last, len(table), last, choices)
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
