"""From files, folders or a DataFrame of any supported format to validated ratings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from unicodedata import normalize

import pandas as pd

from hbfl.feedback.columns import label_key, listed
from hbfl.feedback.formats import read_export
from hbfl.feedback.formats.withdrawn import without_withdrawn
from hbfl.feedback.judgements import judgements
from hbfl.feedback.names import BATCH, CAVEAT
from hbfl.feedback.nesting import unfold
from hbfl.feedback.options import ALL, ReadOptions, Unreadable, merged
from hbfl.feedback.order import as_shown, refuse_copies
from hbfl.feedback.ratings import SIDES, Feedback, Ratings, swap_sides, z_scores
from hbfl.feedback.slips import check_slips
from hbfl.feedback.texts import drop_expanded, join_texts, refuse_without_batches
from hbfl.feedback.where import select_rows
from hbfl.io import UserError, provenance
from hbfl.io.tables import Table, column_key
from hbfl.io.tables.table import FORMATS, file_format
from hbfl.runs import say
from hbfl.runs.console import silenced

Source = str | PathLike[str] | pd.DataFrame
_MOST_HINTS = 5  # faults of one file that a refusal looks ahead to


def read_ratings(source: Source | Sequence[Source], **options: Any) -> Ratings:
    """Judgements of one type. `options` are the fields of `ReadOptions`."""
    sources = [s if isinstance(s, pd.DataFrame) else Path(s) for s in _as_list(source)]
    options["texts"] = list(map(Path, _as_list(options.get("texts") or [])))
    for name in {"where", "labels"} & options.keys():
        options[name] = {key: list(map(str, _as_list(v))) for key, v in options[name].items()}
    reading = ReadOptions(**options)
    try:
        return _read(sources, reading)
    except Unreadable as refusal:
        raise _completed(refusal, sources, reading) from refusal


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _completed(
    refusal: Unreadable, sources: list[Path | pd.DataFrame], options: ReadOptions
) -> Unreadable:
    """Try the refusal's options, so that it ends with all that the files need."""
    for _ in range(_MOST_HINTS if refusal.changes else 0):
        try:
            with silenced():
                _read(sources, options.changed(refusal.changes))
            break
        except UserError as error:
            further = error.changes if isinstance(error, Unreadable) else {}
            problem = error.problem if isinstance(error, Unreadable) else str(error)
            changes, both = (
                merged(refusal.changes, further),
                f"{refusal.problem} After that: {problem}",
            )
            if changes == refusal.changes:  # no overrides alone will do
                return Unreadable(both, aside=refusal.aside)
            refusal = Unreadable(both, changes, refusal.aside)
    return refusal


def _read(sources: list[Path | pd.DataFrame], options: ReadOptions) -> Ratings:
    origin = " and ".join(str(s) if isinstance(s, Path) else "the table" for s in sources)
    skipped: Counter[str] = Counter()
    files = [file for source in sources for file in _files(source, options.texts)]
    by_file = len(sources) > 1 or any(isinstance(s, Path) and s.is_dir() for s in sources)
    tables, parts = [], []
    offered: dict[str, list[str]] = {}  # the values in the columns of `where`
    for file in files:
        for table in _tables(file, options, skipped, offered):
            tables.append(table)
            parts.append(judgements(table, options, skipped))
            if isinstance(file, Path) and not options.texts:
                refuse_without_batches(parts[-1], file)
    for column, values in offered.items():
        if not set(map(label_key, values)) & set(map(label_key, options.where[column])):
            raise UserError(
                f"No row of {origin} has {' or '.join(options.where[column])} in the column "
                f"{column}, whose values are: {listed(values, 30)}."
            )
    if not sum(map(len, parts)):
        raise UserError(f"{origin} holds no judgements.")
    names = [table.name if by_file else table.sheet if parts[1:] else "" for table in tables]
    if len(set(names)) == 1 < len(files) == len(sources):  # as in ann/ratings.csv, bo/ratings.csv
        names = [f"{table.origin} ({number})" for number, table in enumerate(tables, 1)]
    for part, name in zip(parts, names, strict=True):
        if "rater" not in part:  # each file, or each of several sheets, is one rater
            part.insert(0, "rater", name)
    refuse_copies(parts, tables)
    corrections = _corrections(parts, options, origin)
    rated = [(p[p["answered"]], t) for p, t in zip(parts, tables, strict=True) if "value" in p]
    if corrections and not any(len(part) for part, _ in rated):
        return replace(corrections, skipped=+skipped)
    if not any(len(part) for part, _ in rated):
        raise UserError(f"{origin} has corrections without a source: set ratings.columns.source.")
    rows = _stack(rated)
    if options.texts:
        rows = join_texts(rows, options.texts)
        if "ranking" in rows:
            rows = drop_expanded(rows, skipped)
    caveat = next((table.rows[CAVEAT].iloc[0] for table in tables if CAVEAT in table.rows), "")
    if BATCH in rows and not options.texts:
        caveat = "without the batch file in ratings.texts, equal ids are taken for equal texts"
    ratings = _validated(rows, options, origin)
    return replace(ratings, skipped=+skipped, caveat=caveat, corrections=corrections)


def _validated(rows: pd.DataFrame, options: ReadOptions, origin: str) -> Ratings:
    feedback: Feedback = "pairwise" if "preference" in rows else "cardinal"
    numeric = bool(rows["value"].notna().all())
    if not numeric:
        rows["value"] = rows["rating"].str.casefold().factorize(sort=True)[0].astype(float)
    elif feedback == "cardinal":
        rows["z_score"] = z_scores(rows)
    rows = rows.drop(columns=["ranking", "answered", BATCH], errors="ignore")
    rows = _identify_items(rows, feedback, origin).reset_index(drop=True)
    scaled = feedback == "cardinal" and options.higher_is_better and options.level != "nominal"
    check_slips(rows, scaled, options.skip_checks)
    present = {ALL, *map(column_key, rows["rater"].unique())}
    if absent := set(map(column_key, options.raters)) - present:
        raise UserError(f"ratings.raters names {min(absent)}, who has no ratings in {origin}.")
    return Ratings(feedback, rows.drop(columns="origin"), options.higher_is_better, numeric)


def _corrections(parts: list[pd.DataFrame], options: ReadOptions, origin: str) -> Ratings | None:
    """Each as a preference over what it corrects. An unchanged text ties with itself."""
    edited = [part[part["correction"] != ""] for part in parts if "correction" in part]
    edited = [join_texts(p, options.texts) if options.texts else p for p in edited if len(p)]
    if unsourced := sum(len(rows) for rows in edited if "source" not in rows):
        say(f"{origin}: {unsourced:,} corrections have no source, and were left out.")
    sides = [
        rows.filter(["rater", "source", "reference"]).assign(
            translation_a=rows["correction"],
            translation_b=rows[side].where(rows[side] != "", rows["correction"]),
        )
        for rows in edited
        if "source" in rows
        for side in rows.filter(like="translation").columns.tolist() or ["correction"]
    ]
    if not sides:
        return None
    pairs = pd.concat(sides, ignore_index=True).fillna("")
    changed = pairs["translation_a"] != pairs["translation_b"]
    pairs = pairs.assign(value=changed.astype(float), corrected=True)
    return Ratings("pairwise", _identify_items(pairs, "pairwise", origin).reset_index(drop=True))


def _tables(
    file: Path | pd.DataFrame,
    options: ReadOptions,
    skipped: Counter[str],
    offered: dict[str, list[str]],
) -> list[Table]:
    """`where` may name a column of the file, or one that converting or unfolding it gives."""
    used: set[str] = set()

    def select(table: Table) -> Table:
        table, seen = select_rows(table, options)
        for column, values in seen.items():
            used.add(column)
            offered.setdefault(column, []).extend(values)
        return table

    tables = [without_withdrawn(t, skipped) for t in read_export(file, options, skipped, select)]
    tables = [as_shown(select(unfold(table, options))) for table in tables if len(table.rows)]
    if tables and (absent := options.where.keys() - used):
        raise UserError(
            f"{tables[0].origin} has no column {min(absent)} for ratings.where "
            f"(found: {listed(tables[0].rows.columns)})."
        )
    return [table for table in tables if len(table.rows)]


def _files(path: Path | pd.DataFrame, texts: Sequence[Path]) -> Sequence[Path | pd.DataFrame]:
    if isinstance(path, pd.DataFrame) or not path.is_dir():
        return [path]
    if (path / "sheets").is_dir() and (path / "key.csv").exists():
        raise UserError(f"{path} is a study. Its ratings are in {path / 'sheets'}.")
    provenance.note(path)
    files = []
    for file in sorted(path.iterdir()):
        # ~$ marks Excel's lock files.
        if file.name.startswith((".", "~$")) or file.resolve() in map(Path.resolve, texts):
            continue
        if file_format(file) in {*FORMATS, ".xml"} and file.stem.lower() != "readme":
            files.append(file)
        else:
            say(f"{file} is not a rating file, and was not read.")
    return files


def _stack(rated: list[tuple[pd.DataFrame, Table]]) -> pd.DataFrame:
    needed = {"rating", "preference", "item", "source", "translation", "translation_a"}
    first, origin = rated[0][0], rated[0][1].origin
    for part, table in rated:
        if odd := (set(part.columns) ^ set(first.columns)) & needed:
            raise UserError(
                f"Only one of {origin} and {table.origin} has the column {min(odd)}. "
                "Files that are read together must hold the same type of ratings."
            )
    rows = pd.concat([part.assign(origin=table.origin) for part, table in rated], ignore_index=True)
    rows = rows.fillna(dict.fromkeys(set(rows) - {"value"}, ""))
    return rows.assign(rater=_one_spelling(rows["rater"]))


def _one_spelling(raters: pd.Series[str]) -> pd.Series[str]:
    """Ann, ann and "ann." are one rater."""
    first: dict[str, str] = {}
    keys = {name: normalize("NFKC", name).casefold().rstrip(".") for name in raters.unique()}
    spelling = {name: first.setdefault(key, name) for name, key in keys.items()}
    for name in sorted(spelling.keys() - spelling.values()):
        say(f"The rater {name} is read as {spelling[name]}.")
    return raters.map(spelling)


def _identify_items(rows: pd.DataFrame, feedback: Feedback, path: str) -> pd.DataFrame:
    """Order each pair's sides, and number the items: by `item` and the texts, else other ids."""
    has_texts = set(SIDES[feedback]) <= set(rows)
    sides = SIDES[feedback] if has_texts else ["system", "system_a", "system_b"]
    context = ["source"] if has_texts else ["document", "segment", "source"]
    keys = [name for name in context + sides if name in rows]
    if feedback == "pairwise":
        ordered = has_texts or ("item" not in rows and {"system_a", "system_b"} <= set(rows))
        rows["swapped"] = rows[sides[-2]] > rows[sides[-1]] if ordered else False
        rows = swap_sides(rows, rows["swapped"])
    if "item" not in rows and not (has_texts or "segment" in rows or {"source"} < set(keys)):
        raise UserError(
            f"{path} does not say what was rated: it needs an item column, or source and "
            f"{' and '.join(SIDES[feedback])}. Name them with ratings.columns.item=NAME and so on."
        )
    if "item" in rows:
        # Ids may start anew in each batch, or number the sources and not their translations.
        keys = ["item", *(key for key in keys if has_texts or not key.startswith("system_"))]
    rows["unit"] = rows.groupby(keys, sort=False).ngroup()
    if "item" in rows and (ids := rows["item"].nunique()) < (items := rows["unit"].nunique()):
        say(f"{path}: {ids:,} item ids stand for {items:,} different texts, which count as items.")
    return rows
