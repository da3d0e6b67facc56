"""Plots, as PNG bytes."""

import io

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hbfl.agreement.analysis import Analysis

_REAL, _CONTROL = "#1f5fa8", "#8a8a8a"


def filter_figure(analysis: Analysis, note: str = "") -> bytes:
    """The paper's Figure 1: alpha and the share kept against each filter's threshold."""
    selection = analysis.selection
    figure = Figure(figsize=(9, 5.2), layout="constrained")
    axes = figure.subplots(2, 2, sharex="col", sharey="row", height_ratios=[3, 2])
    for (top, bottom), name in zip(axes.T, ("rater", "item"), strict=True):
        curve: pd.DataFrame = analysis.curves[analysis.curves["filter"] == name]
        for panel, column in (top, "alpha"), (bottom, "kept"):
            x = curve["threshold"]
            panel.plot(x, curve[column], ".-", color=_REAL, label="These ratings", zorder=3)
            panel.plot(x, curve[f"{column}_shuffled"], "--", color=_CONTROL, label="Shuffled")
            if name == selection.options.filter:
                panel.axvline(selection.threshold, color="#c2571a", lw=1, label="Threshold used")
            tidy(panel)
        if name == "item":  # skip the stretch where only a few outliers go
            idle = curve["threshold"][curve["kept"] >= 0.995].max()
            start = min(idle, 0.9, selection.threshold if selection.options.filter == name else 1)
            bottom.set_xlim(start - (1 - start) / 25, 1 + (1 - start) / 25)
        top.set_title(f"{name.capitalize()} filter")
        top.legend(frameon=False)
        measure = "Rater's alpha" if name == "rater" else "1 - scaled item variance"
        bottom.set_xlabel(f"{measure} needed to stay")
    axes[0, 0].set_ylabel("Inter-rater alpha")
    axes[1, 0].set(ylabel="Judgements kept", ylim=(-0.03, 1.03))
    axes[1, 0].yaxis.set_major_formatter(PercentFormatter(1))
    normalized = ", normalised" if selection.used is selection.normalized else ""
    figure.suptitle(f"{selection.ratings.feedback.capitalize()} ratings{normalized}{note}")
    return png(figure)


def calibration_figure(points: pd.DataFrame, simulated: bool) -> bytes:
    """For each type of `feedback`, the mean held-out `target` by decile of the `prediction`."""
    by_type = points.groupby("feedback")
    figure = Figure(figsize=(5.2 * len(by_type), 4.6), layout="constrained")
    panels = figure.subplots(1, len(by_type), squeeze=False)[0]
    for panel, (feedback, rows) in zip(panels, by_type, strict=True):
        _calibration(panel, rows[["prediction", "target"]], paired=feedback == "pairwise")
    figure.suptitle(f"The estimator on held-out sources{' (simulated)' if simulated else ''}")
    return png(figure)


def _calibration(panel: Axes, points: pd.DataFrame, paired: bool) -> None:
    predicted = (1 + np.tanh(points["prediction"] / 2)) / 2 if paired else points["prediction"]
    deciles = predicted.rank(method="first", pct=True).mul(10).apply(np.ceil)
    groups = points.assign(prediction=predicted).groupby(deciles)
    means, errors = groups.mean(), 2 * groups["target"].sem().fillna(0)
    panel.errorbar(
        means["prediction"], means["target"], errors, fmt="o-", color=_REAL, label="Deciles, ± 2 SE"
    )
    middle = (float(means["target"].mean()),) * 2
    panel.axline(middle, slope=1, ls="--", color=_CONTROL, label="Calibrated")
    panel.set(
        xlabel="Predicted P[a > b]" if paired else "Reward",
        ylabel="Raters' share Q for a" if paired else "Scaled rating",
    )
    panel.legend(frameon=False)
    tidy(panel)


def tidy(panel: Axes) -> None:
    panel.grid(alpha=0.25)
    panel.spines[["top", "right"]].set_visible(False)


def png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return image.getvalue()
