"""Corpora that come as tables, XLIFF or TMX."""

import re
from pathlib import Path

import pandas as pd

from hbfl.data.languages import english_name
from hbfl.feedback.columns import as_text, listed
from hbfl.feedback.names import KNOWN_NAMES
from hbfl.feedback.nesting import unfold
from hbfl.feedback.options import ReadOptions
from hbfl.io import UserError, write_lines
from hbfl.io.tables import Table, column_key, read_tables
from hbfl.io.tables.table import BITEXT, FORMATS, file_format

_SOURCES = ["(source|src)(_text|_sentence)?", "original"]
_REFERENCES = ["reference|ref", "correction|post_?edit(ed)?", "(target|tgt)(_text)?", "translation"]


def is_table(path: Path, source_lang: str) -> bool:
    tabular = path.is_file() and file_format(path) in FORMATS - {".txt"}
    return tabular and not Path(f"{path}.{source_lang}").exists()


def write_plain(path: Path, source_lang: str, target_lang: str, folder: Path) -> None:
    """As corpus.LANGUAGE in `folder`; the target side only if there is one."""
    languages = source_lang, target_lang
    names = [column_key(name) for code in languages for name in (code, english_name(code))]
    table = read_tables(path, KNOWN_NAMES | {"ref", *names})[0]
    if table.rows.shape[1] == 2 and {*map(column_key, table.rows.columns)} - {*KNOWN_NAMES, *names}:
        bare = read_tables(path, ())[0]  # one sentence may well be "Source"
        table = bare if len(bare.rows) > len(table.rows) + 1 else table
    sides = _sides(unfold(table, ReadOptions()), languages, file_format(path) in BITEXT)
    for language, texts in zip(languages, sides, strict=False):
        write_lines(folder / f"corpus.{language}", (" ".join(text.split()) for text in texts))


def _sides(table: Table, languages: tuple[str, str], by_language: bool) -> list[pd.Series[str]]:
    """By the standard names or the languages; two bare columns are a source and its reference."""
    rows, keys = table.rows, [column_key(name).rpartition(".")[2] for name in table.rows.columns]

    def places(pattern: str) -> list[int]:
        return [at for at, key in enumerate(keys) if re.fullmatch(pattern, key)]

    def side(language: str, patterns: list[str]) -> list[int]:
        variants = rf"{re.escape(column_key(language))}(_[a-z]{{2}}|_[a-z]{{4}}|_\d{{3}})?"
        coded = places(f"{variants}|{column_key(english_name(language))}")
        named = next(filter(None, map(places, patterns)), [])[:1]
        if by_language:  # in which source and target may be the other way round
            return coded or named * (len(keys) <= 3)
        return named or coded

    source, target = side(languages[0], _SOURCES), side(languages[1], _REFERENCES)
    if isinstance(rows.columns, pd.RangeIndex) and rows.shape[1] == 2:
        source, target = [0], [1]
    if not source:
        raise UserError(
            f"{table.origin} needs a column named {languages[0]} or source, and for references "
            f"one named {languages[1]}, reference or target (found: {listed(rows.columns)})."
        )
    # A memory may hold some units as de and others as de-DE.
    cells = (rows.iloc[:, found].apply(as_text) for found in (source, target) if found)
    return [pd.Series([next(filter(None, row), "") for row in part.to_numpy()]) for part in cells]
