"""Add an estimator's reward to a table of translations."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from hbfl.cli.command import Command
from hbfl.feedback.columns import find_columns, missing_column, standard_columns
from hbfl.feedback.formats import read_export
from hbfl.feedback.names import CAVEAT
from hbfl.feedback.options import ReadOptions
from hbfl.feedback.ratings import SIDES
from hbfl.feedback.targets import translations
from hbfl.feedback.texts import join_texts
from hbfl.io import UserError, check_output
from hbfl.io.tables import Table, check_format, column_key, write_table
from hbfl.io.tables.table import SEPARATORS, file_format
from hbfl.io.tables.write import with_numbers
from hbfl.pipeline.settings.base import CommandSettings, Section, UserPath
from hbfl.pipeline.settings.inputs import TableSettings
from hbfl.reporting.terminal import show_line
from hbfl.runs import warn, write_results
lazy from hbfl.rewards import load_estimator
lazy from hbfl.training.devices import describe_device, find_device
lazy from hbfl.training.quiet import quiet_libraries


class RequiredCheckpoint(Section):
    checkpoint: UserPath


class ScoreSettings(CommandSettings):
    input: UserPath
    output: UserPath
    column: Annotated[str, Field(min_length=1)]
    accelerator: str
    estimator: RequiredCheckpoint
    ratings: TableSettings


def job(settings: ScoreSettings, folder: Path) -> None:
    inputs = settings.input, settings.estimator.checkpoint, *settings.ratings.files
    check_output(settings.output, *inputs)
    check_format(settings.output)
    table, texts = _read(settings)
    names = [side.replace("translation", settings.column) for side in texts.columns[1:]]
    if taken := set(map(column_key, names)) & set(map(column_key, table.rows.columns)):
        raise UserError(
            f"{settings.input} has a column {min(taken)} already. "
            f"Name the new one with column=NAME, such as column=new_{settings.column}."
        )
    rows = _cells(table, settings.output).drop(columns=CAVEAT, errors="ignore")

    quiet_libraries()
    estimator = load_estimator(settings.estimator.checkpoint)
    estimator.to(device := find_device(accelerator=settings.accelerator))
    # Both sides of the pairs go in one call, which encodes each source once.
    lines = translations(texts)
    rewards = estimator.score(lines["source"].tolist(), lines["text"].tolist())
    columns = rewards.view(len(names), len(rows)).double().round(decimals=6).tolist()
    write_table(settings.output, rows.assign(**dict(zip(names, columns, strict=True))))
    if estimator.cut_texts:
        warn(f"{estimator.cut_texts} texts are too long: the estimator read only their start.")
    show_line(f"Wrote {len(rows):,} rows with {' and '.join(names)} to {settings.output}")
    counts = {"rows": len(rows), "cut_texts": estimator.cut_texts}
    write_results(folder, {**counts, "device": describe_device(device)})


def _cells(table: Table, output: Path) -> pd.DataFrame:
    """Numbers and dates stay so wherever the output's format has them."""
    if file_format(output) in SEPARATORS:
        return table.rows
    if table.typed is not None:
        return table.typed
    delimited = table.unit == "line"
    return with_numbers(table.rows) if delimited and output.suffix == ".xlsx" else table.rows


def _read(settings: ScoreSettings) -> tuple[Table, pd.DataFrame]:
    """The table as given, and its source and translation columns."""
    options, chosen = settings.ratings, settings.ratings.chosen
    table, *others = read_export(settings.input, ReadOptions(chosen), Counter())
    if others:
        raise UserError(
            f"{settings.input} has several sheets of translations: score one at a time."
        )
    texts = standard_columns(table, find_columns(table, chosen))
    if options.texts:
        texts = join_texts(texts, options.files)
    needed = ["source", *SIDES["pairwise" if "translation_a" in texts else "cardinal"]]
    if missing := [name for name in needed if name not in texts]:
        raise missing_column(table, missing[0])
    return table, texts[needed]


COMMAND = Command(ScoreSettings, job)
