"""The summary that ends a command."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from hbfl.runs import Results
from hbfl.runs.console import printable

SIMULATED = "Simulated data: this run used the demo, whose text is generated and raters simulated."

METRICS = {
    "bleu": "BLEU",
    "meteor": "METEOR",
    "beer": "BEER",
    "chrf": "chrF",
    "ter": "TER (lower is better)",
}
ESTIMATOR = {
    "spearman_human": "Spearman with ratings",
    "spearman_ter": "Spearman with TER (want -1)",
    "pair_accuracy": "Pair accuracy",
}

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
        _show_damage(results)
    show_scores(results)
    if results.get("simulated"):
        show_line(SIMULATED)


def _estimator_rows(results: Results) -> Iterable[list[str]]:
    for name, label in ESTIMATOR.items():
        if (key := f"estimator/{name}") in results:
            keys = key, f"{key}_low", f"{key}_high", f"length_only/{name}"
            value, low, high, length = (number(results[k], ".3f") for k in keys)
            yield [label, value, f"{low} to {high}", length]
    for key, alpha in results.items() if "estimator/spearman_human" in results else ():
        if key.endswith("alpha/filtered"):
            feedback = key.removesuffix("alpha/filtered").replace("/", " ")
            yield [f"Alpha of the {feedback}ratings used", number(alpha, ".3f"), "", ""]


def _show_damage(results: Results) -> None:
    texts = {"damage": "Rated text", "damage_in_domain": "Validation text"}
    keys = [key.split("/") for key in results if key.partition("/")[0] in texts]
    parts, kinds = (dict.fromkeys(key[i] for key in keys) for i in (0, 1))
    rows = (
        [kind.replace("_", " "), *(number(results.get(f"{part}/{kind}"), ".0%") for part in parts)]
        for kind in kinds
    )
    show_table(["Synthetic damage lowers the reward", *(texts[part] for part in parts)], rows)


def caveat(results: Results) -> str:
    """What a reader of a run's test scores must know about leaks."""
    if "test/caveat" in results:
        return str(results["test/caveat"] or "")
    trained = "simulated" in results  # and not merely evaluated
    return "This run was not checked for test sources in its training." * trained


def show_scores(results: Results, signatures: bool = False) -> None:
    """Each metric with its interval, and its change if there is a baseline to differ from."""
    scores = {name: value for name, value in results.items() if isinstance(value, float)}
    trained = results.get("steps") != 0 or "imitation/steps" in results
    compared = "p_value/bleu" in scores and trained
    rows = []
    for name in filter(lambda name: f"test/{name}" in scores, METRICS):
        score, low, high = (scores[f"test/{name}{end}"] for end in ("", "_low", "_high"))
        row = [METRICS[name], f"{score:.2f}", f"{low:.2f} to {high:.2f}"]
        if compared:
            before, p = scores[f"baseline/{name}"], scores[f"p_value/{name}"]
            row += [f"{before:.2f}", f"{score - before:+.2f}", f"{p:.4f}"]
        rows.append(row)
    show_table(["Test set", "Score", "95% interval", *["Before", "Change", "p"] * compared], rows)
    if rows and (note := caveat(results)):
        show_line(note)
    for key, signature in results.items() if signatures else ():
        if key.startswith("signature/"):
            show_line(f"{key.removeprefix('signature/')}: {signature}")
