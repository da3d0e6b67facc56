"""Plots, as PNG bytes."""

import io

import pandas as pd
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
            panel.grid(alpha=0.25)
            panel.spines[["top", "right"]].set_visible(False)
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
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return image.getvalue()
