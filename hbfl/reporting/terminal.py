"""The summary that ends a command."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from hbfl.reporting.tables import (
    alpha_table,
    audit_table,
    caveat,
    damage_table,
    reranked_table,
    score_table,
)
from hbfl.runs import Results
from hbfl.runs.console import printable

SIMULATED = "Simulated data: this run used the demo, whose text is generated and raters simulated."


stdout = Console(markup=False, emoji=False, highlight=False)


def show_line(text: str) -> None:
    stdout.print(printable(text), soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, name in enumerate(header):
        table.add_column(printable(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    if table.row_count:
        stdout.print(table)


def show_files(folder: Path, names: Iterable[str]) -> None:
    present = [name for name in names if (folder / name).exists()]
    show_line(f"Files in {folder}: {', '.join(present)}")


def show_training(results: Results) -> None:
    """The verdict, then the scores and the estimator's quality that it rests on."""
    if "verdict" in results:  # a run of format 1 has none
        show_line(str(results["verdict"]))
    show_scores(results)
    for table in reranked_table, audit_table, alpha_table:
        show_table(*table(results))
    if "test/bleu" not in results:
        show_table(*damage_table(results))
    if results.get("simulated"):
        show_line(SIMULATED)


def show_scores(results: Results, signatures: bool = False) -> None:
    show_table(*(table := score_table(results)))
    if table.rows and (note := caveat(results)):
        show_line(note)
    for key, signature in results.items() if signatures else ():
        if key.startswith("signature/"):
            show_line(f"{key.removeprefix('signature/')}: {signature}")
