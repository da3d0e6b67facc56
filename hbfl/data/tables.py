"""Corpora that come as tables, XLIFF or TMX."""

from pathlib import Path

import pandas as pd

from hbfl.feedback.columns import as_text, listed, match_columns
from hbfl.feedback.names import KNOWN_NAMES
from hbfl.feedback.nesting import unfold
from hbfl.feedback.options import ReadOptions
from hbfl.io import UserError, write_lines
from hbfl.io.tables import Table, column_key, read_tables
from hbfl.io.tables.table import FORMATS, file_format


def is_table(path: Path, source_lang: str) -> bool:
    return (
        path.is_file()
        and file_format(path) in FORMATS
        and not Path(f"{path}.{source_lang}").exists()
    )


def write_plain(path: Path, source_lang: str, target_lang: str, folder: Path) -> None:
    """As corpus.LANGUAGE in `folder`; the target side only if there is one."""
    known = KNOWN_NAMES | {"ref", column_key(source_lang), column_key(target_lang)}
    table = read_tables(path, known)[0]
    sides = _sides(unfold(table, ReadOptions()), source_lang, target_lang)
    for language, place in zip((source_lang, target_lang), sides, strict=False):
        write_lines(folder / f"corpus.{language}", (" ".join(text.split()) for text in place))


def _sides(table: Table, *languages: str) -> list[pd.Series[str]]:
    """By the languages' codes, else by the standard names; two bare columns are in that order."""
    rows, found = table.rows, match_columns(table, {})
    codes = [column_key(name).rpartition(".")[2] for name in rows.columns]

    def coded(language: str) -> list[int]:
        exact = [at for at, code in enumerate(codes) if code == column_key(language)]
        return exact or [at for at, code in enumerate(codes) if code.split("_")[0] == language]

    source, target = map(coded, languages)
    if not source:
        named = (found.get(name) for name in ("reference", "correction"))
        target_names = [
            at for at, code in enumerate(codes) if code in ("target", "tgt", "translation")
        ]
        source, target = found.get("source", []), next(filter(None, named), target_names)
    if isinstance(rows.columns, pd.RangeIndex) and rows.shape[1] == 2:
        source, target = [0], [1]
    if len(source) != 1 or len(target) > 1:
        raise UserError(
            f"{table.origin} needs one column named {languages[0]} or source, and for references "
            f"one named {languages[1]}, reference or target (found: {listed(rows.columns)})."
        )
    return [as_text(rows.iloc[:, at]) for at in source + target]
