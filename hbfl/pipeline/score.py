"""Scoring a table: its rows and sides stay as given."""

from collections import Counter

import pandas as pd

from hbfl.feedback.columns import find_columns, missing_column, standard_columns
from hbfl.feedback.formats import read_export
from hbfl.feedback.ratings import SIDES
from hbfl.feedback.targets import translations
from hbfl.feedback.texts import join_texts, read_texts
from hbfl.pipeline.settings import ScoreSettings
from hbfl.reporting.terminal import show_line
from hbfl.runs.console import warn
from hbfl.runs.errors import UserError
from hbfl.runs.files import check_output
from hbfl.runs.tables import check_format, write_table
from hbfl.runs.tracking import Results


def score(settings: ScoreSettings) -> Results:
    inputs = settings.input, settings.estimator.checkpoint, *settings.ratings.files
    check_output(settings.output, *inputs)
    check_format(settings.output)
    rows, texts = _read(settings)

    # Late, so that bad input skips torch.
    from hbfl.modeling.quiet import quiet_libraries
    from hbfl.modeling.trainer import find_device
    from hbfl.rewards import load_estimator

    quiet_libraries()
    estimator = load_estimator(settings.estimator.checkpoint)
    estimator.to(find_device(accelerator=settings.accelerator))
    # Both sides of the pairs go in one call, which encodes each source once.
    lines = translations(texts)
    rewards = estimator.score(lines["source"].tolist(), lines["text"].tolist())
    names = [side.replace("translation", "reward") for side in texts.columns[1:]]
    columns = rewards.view(len(names), len(rows)).double().round(decimals=6).tolist()
    write_table(settings.output, rows.assign(**dict(zip(names, columns, strict=True))))
    if estimator.cut_texts:
        warn(f"{estimator.cut_texts} texts are too long: the estimator read only their start.")
    show_line(f"Wrote {len(rows):,} rows with {' and '.join(names)} to {settings.output}")
    return {"rows": len(rows), "cut_texts": estimator.cut_texts}


def _read(settings: ScoreSettings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table as given, and its source and translation columns."""
    options, chosen = settings.ratings, settings.ratings.chosen
    table, *others = read_export(settings.input, chosen, Counter())
    if others:
        raise UserError(
            f"{settings.input} has several sheets of translations: score one at a time."
        )
    texts = standard_columns(table, find_columns(table, chosen))
    if options.texts:
        texts = join_texts(texts, read_texts(options.texts), options.texts)
    needed = ["source", *SIDES["pairwise" if "translation_a" in texts else "cardinal"]]
    if missing := [name for name in needed if name not in texts]:
        raise missing_column(table, missing[0])
    return table.rows, texts[needed]
