"""The summary that ends a command."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from hbfl.runs.tracking import Results

SIMULATED = "Simulated data: this run used the demo, whose text is generated and raters simulated."

_METRICS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER (lower is better)"}
_ESTIMATOR = {
    "spearman_human": "Spearman with ratings",
    "spearman_ter": "Spearman with TER (want -1)",
    "pair_accuracy": "Pair accuracy",
}

stdout = Console(markup=False, emoji=False, highlight=False)


def show_line(text: str) -> None:
    stdout.print(text, soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    if table.row_count:
        stdout.print(table)


def number(value: object, spec: str) -> str:
    return format(value, spec) if isinstance(value, int | float) and math.isfinite(value) else "n/a"


def show_files(folder: Path, names: Iterable[str]) -> None:
    present = [name for name in names if (folder / name).exists()]
    show_line(f"Files in {folder}: {', '.join(present)}")


def show_training(results: Results) -> None:
    """The estimator's quality, and translation scores before and after."""
    header = ["Estimator, held-out sources", "Value", "95% interval", "Length only"]
    show_table(header, _estimator_rows(results))
    if "test/bleu" not in results:
        kinds = {name: share for name, share in results.items() if name.startswith("damage/")}
        shares = (
            [k.removeprefix("damage/").replace("_", " "), number(share, ".0%")]
            for k, share in kinds.items()
        )
        show_table(["Synthetic damage", "Lowers the reward"], shares)
    scores = {name: value for name, value in results.items() if isinstance(value, float)}
    if "p_value/bleu" in scores:
        show_table(["Test set", "Before", "After", "Change", "p"], _before_and_after(scores))
    elif "test/bleu" in scores:
        rows = ([label, f"{scores[f'test/{name}']:.2f}"] for name, label in _METRICS.items())
        show_table(["Test set", "Score"], rows)
    if results.get("simulated"):
        show_line(SIMULATED)


def _estimator_rows(results: Results) -> Iterable[list[str]]:
    for name, label in _ESTIMATOR.items():
        if (key := f"estimator/{name}") in results:
            keys = key, f"{key}_low", f"{key}_high", f"length_only/{name}"
            value, low, high, length = (number(results[k], ".3f") for k in keys)
            yield [label, value, f"{low} to {high}", length]
    if "estimator/spearman_human" in results:
        yield ["Alpha of the ratings used", number(results["alpha/filtered"], ".3f"), "", ""]


def _before_and_after(scores: Mapping[str, float]) -> Iterable[list[str]]:
    for name, label in _METRICS.items():
        before, after, p = (scores[f"{part}/{name}"] for part in ("baseline", "test", "p_value"))
        yield [label, f"{before:.2f}", f"{after:.2f}", f"{after - before:+.2f}", f"{p:.4f}"]
