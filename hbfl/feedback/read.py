"""From a file or folder of any supported format to validated ratings."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from hbfl.feedback.columns import find_columns, missing_column, standard_columns
from hbfl.feedback.formats import read_export, wide
from hbfl.feedback.names import CAVEAT, Check
from hbfl.feedback.order import as_shown, refuse_copies
from hbfl.feedback.ratings import ANSWER, SIDES, Feedback, Ratings, swap_sides, z_scores
from hbfl.feedback.slips import check_slips
from hbfl.feedback.texts import drop_expanded, join_texts, read_texts
from hbfl.feedback.values import read_numbers, read_preferences, to_numbers, unanswered
from hbfl.io import UserError, provenance
from hbfl.io.tables import Table, column_key
from hbfl.io.tables.table import JSON, SEPARATORS, WORKBOOKS, file_format
from hbfl.runs import say

_FORMATS = {*SEPARATORS, *JSON, *WORKBOOKS, ".xml"}


def read_ratings(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    texts: Path | None = None,
    labels: bool = False,
    higher_is_better: bool = True,
    raters: Sequence[str] = (),
    skip_checks: Collection[Check] = (),
) -> Ratings:
    """Read judgements of one type.

    `columns` maps standard column names to the file's own, `texts` is a file with the texts that
    the judgements lack, and `labels` allows ratings that are not numbers. `raters` names the
    columns of a sheet that has one for each rater.
    """
    path, chosen = Path(path), columns or {}
    skipped: Counter[str] = Counter()
    files = _files(path, texts)
    tables = [table for file in files for table in read_export(file, chosen, skipped)]
    tables = [as_shown(table) for table in tables if len(table.rows)]
    parts = [_judgements(table, chosen, raters, labels, skipped) for table in tables]
    if not sum(map(len, parts)):
        raise UserError(f"{path} holds no judgements.")
    rows = _stack(parts, tables, by_file=path.is_dir())
    rows["rater"] = _one_spelling(rows["rater"])
    feedback: Feedback = "pairwise" if "preference" in rows else "cardinal"
    if texts:
        rows = join_texts(rows, read_texts(texts), texts)
        if "ranking" in rows:
            rows = drop_expanded(rows, skipped)
    numeric = bool(rows["value"].notna().all())
    if not numeric:
        rows["value"] = rows["rating"].str.casefold().factorize(sort=True)[0].astype(float)
    elif feedback == "cardinal":
        rows["z_score"] = z_scores(rows)
    rows = _identify_items(rows.drop(columns="ranking", errors="ignore"), feedback, path)
    rows = rows.reset_index(drop=True)
    check_slips(rows, feedback == "cardinal" and higher_is_better and not labels, skip_checks)
    if absent := set(map(column_key, raters)) - set(map(column_key, rows["rater"].unique())):
        raise UserError(f"ratings.raters names {min(absent)}, who has no ratings in {path}.")
    caveat = next((table.rows[CAVEAT].iloc[0] for table in tables if CAVEAT in table.rows), "")
    rows = rows.drop(columns="origin")
    return Ratings(feedback, rows, higher_is_better, numeric, +skipped, caveat)


def _files(path: Path, texts: Path | None) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / "sheets").is_dir() and (path / "key.csv").exists():
        raise UserError(f"{path} is a study. Its ratings are in {path / 'sheets'}.")
    provenance.note(path)
    files = []
    for file in sorted(path.iterdir()):
        # ~$ marks Excel's lock files.
        if file.name.startswith((".", "~$")) or (texts and file.resolve() == texts.resolve()):
            continue
        if file_format(file) in _FORMATS and file.stem.lower() != "readme":
            files.append(file)
        else:
            say(f"{file} is not a rating file, and was not read.")
    return files


def _judgements(
    table: Table,
    chosen: Mapping[str, str],
    named: Sequence[str],
    labels: bool,
    skipped: Counter[str],
) -> pd.DataFrame:
    """One table's answered rows, in the standard columns, with each answer's `value`."""
    found = find_columns(table, chosen)
    if raters := wide.rater_columns(table, found, named):
        table = wide.one_row_per_judgement(table, found, raters)
        found = find_columns(table, {})
    feedback = _feedback(table, found, chosen)
    answer, other = ANSWER[feedback], ANSWER["cardinal" if feedback == "pairwise" else "pairwise"]
    rows = standard_columns(table, {name: at for name, at in found.items() if name != other})
    if "ranking" in table.rows and "system_a" in rows:
        rows["ranking"] = table.rows["ranking"].astype(str)

    def blame(position: int, problem: str) -> UserError:
        column = rows["rater"].iloc[position] if raters else table.rows.columns[found[answer]]
        return table.error(rows.index[position], column, problem)

    if feedback == "pairwise":
        rows["value"] = read_preferences(rows[answer], blame)
    else:
        rows["value"] = to_numbers(rows[answer]) if labels else read_numbers(rows[answer], blame)
    blank = unanswered(rows[answer])
    skipped["without an answer"] += int(blank.sum())
    rows = rows[~blank]
    for name in [name for name in ("rater", "item", "source", *SIDES[feedback]) if name in rows]:
        empty = rows[name] == ""
        if empty.all() and len(rows):
            rows = rows.drop(columns=name)
        elif empty.any() and name not in SIDES[feedback]:  # a system may well output nothing
            column = table.rows.columns[found[name]]
            raise table.error(empty.idxmax(), column, f"the {name} is empty; fill in every row.")
    return rows


def _feedback(table: Table, found: Mapping[str, int], chosen: Mapping[str, str]) -> Feedback:
    present = [feedback for feedback, answer in ANSWER.items() if answer in found]
    if not present:
        raise missing_column(table, "preference" if "translation_a" in found else "rating")
    if len(present) == 1:
        return present[0]
    paired = "preference" in chosen or "translation_a" in found or "system_a" in found
    return "pairwise" if paired and "rating" not in chosen else "cardinal"


def _stack(parts: list[pd.DataFrame], tables: list[Table], by_file: bool) -> pd.DataFrame:
    """Without a rater column, each file of a folder, or each of several sheets, is one rater."""
    for part, table in zip(parts, tables, strict=True):
        if "rater" not in part:
            part.insert(0, "rater", table.name if by_file else table.sheet if parts[1:] else "")
    refuse_copies(parts, tables)
    needed = {"rating", "preference", "item", "source", "translation", "translation_a"}
    for part, table in zip(parts, tables, strict=True):
        if odd := (set(part.columns) ^ set(parts[0].columns)) & needed:
            raise UserError(
                f"Only one of {tables[0].origin} and {table.origin} has the column {min(odd)}. "
                "Files that are read together must hold the same type of ratings."
            )
    located = [part.assign(origin=table.origin) for part, table in zip(parts, tables, strict=True)]
    rows = pd.concat(located, ignore_index=True)
    return rows.fillna(dict.fromkeys(set(rows) - {"value"}, ""))


def _one_spelling(raters: "pd.Series[str]") -> "pd.Series[str]":
    """Ann, ann and "ann." are one rater."""
    first: dict[str, str] = {}
    keys = {name: normalize("NFKC", name).casefold().rstrip(".") for name in raters.unique()}
    spelling = {name: first.setdefault(key, name) for name, key in keys.items()}
    for name in sorted(spelling.keys() - spelling.values()):
        say(f"The rater {name} is read as {spelling[name]}.")
    return raters.map(spelling)


def _identify_items(rows: pd.DataFrame, feedback: Feedback, path: Path) -> pd.DataFrame:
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
