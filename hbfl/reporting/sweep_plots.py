"""Plots over jobs: scores against the swept value, and learning curves."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hbfl.reporting.plots import png, tidy
from hbfl.reporting.runs import StoredRun
from hbfl.reporting.tables import ESTIMATOR

_SCORES = [
    {"test/bleu": "Test BLEU", "test/chrf": "Test chrF"},
    {f"estimator/{name}": ESTIMATOR[name] for name in ("spearman_human", "pair_accuracy")},
]
_CURVES = {
    "imitation/valid/bleu": "Validation BLEU of imitation",
    "valid/bleu": "Validation BLEU",
    "valid/guarded_reward": "Validation reward, near the start",
    "valid/length_ratio": "Validation length ratio",
    "train/reward": "Reward of the samples",
    "train/entropy": "Entropy per token",
    "train/kl": "KL from the reference policy, per sample",
    "valid/repetition": "Repeated word pairs",
    "valid/copying": "Word pairs copied from the source",
    "train/effective_sample_size": "Effective sample size",
}


def swept_figures(jobs: Sequence[StoredRun], note: str) -> Iterator[tuple[str, bytes]]:
    """One for each setting that took several numbers."""
    for key in dict.fromkeys(key for job in jobs for key in job.overrides):
        points = pd.DataFrame(job.results | {"label": job.label(key)} for job in jobs)
        points["x"] = [job.overrides.get(key) for job in jobs]
        if key == "estimator.items" and "estimator/train_items" in points:  # null means all
            points["x"] = points["estimator/train_items"]
        points["x"] = pd.to_numeric(points["x"], errors="coerce")
        scores = next((s for s in _SCORES if s.keys() <= set(points.columns)), None)
        if points["x"].nunique() < 2 or not scores:
            continue
        figure = Figure(figsize=(9, 3.8), layout="constrained")
        for panel, (name, title) in zip(figure.subplots(1, 2), scores.items(), strict=True):
            _lines(panel, points.assign(y=pd.to_numeric(points[name])), "o-")
            wide = points["x"].max() > 20 * points["x"].min() > 0
            panel.set(xlabel=key, ylabel=title, xscale="log" if wide else "linear")
        yield key, _finish(figure, f"Against {key}{note}")


def curves_figure(jobs: Sequence[StoredRun], note: str) -> bytes | None:
    points = pd.concat(job.curves().assign(label=job.label()) for job in jobs)
    points = points.assign(
        x=points["step"].astype(int), y=points["value"].astype(float).replace(-math.inf, math.nan)
    )
    names = [name for name in _CURVES if name in set(points["name"])]
    if not names:
        return None
    rows = math.ceil(len(names) / 3)
    figure = Figure(figsize=(10, 2.6 * rows + 1), layout="constrained")
    for number, name in enumerate(names, 1):
        panel = figure.add_subplot(rows, 3, number)
        colours = list(points["label"].unique())
        _lines(panel, points[points["name"] == name], ".-" if "valid" in name else "-", colours)
        panel.set_title(_CURVES[name], fontsize=10)
        panel.set_xlabel("Step")
    return _finish(figure, f"During adaptation{note}")


def _lines(panel: Axes, points: pd.DataFrame, style: str, order: list[str] | None = None) -> None:
    """The mean of `y` at each `x`, for each `label`, in a band of one standard deviation."""
    order = order or list(points["label"].unique())
    for label, rows in points.groupby("label", sort=False):
        values, colour = rows.groupby("x")["y"], f"C{order.index(str(label)) % 10}"
        mean, spread = values.mean(), values.std().fillna(0)
        text = str(label).replace("$", r"\$")
        panel.plot(mean.index, mean, style, color=colour, lw=1.2, label=text)
        panel.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.15, lw=0)
    tidy(panel)


def _finish(figure: Figure, title: str) -> bytes:
    lines = {line.get_label(): line for panel in figure.axes for line in panel.lines}
    if len(lines) > 1:
        figure.legend(handles=lines.values(), loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(title)
    return png(figure)
