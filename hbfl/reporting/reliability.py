"""The paper's Tables 1 and 2 as text, for the terminal and the page alike."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from hbfl.agreement.analysis import Analysis
from hbfl.agreement.systems import SystemComparison
from hbfl.reporting.tables import number


def agreement_table(analyses: Mapping[str, Analysis]) -> pd.DataFrame:
    header = ["Krippendorff's alpha", "Inter-rater", "95% interval", "Intra mean", "Intra sd"]
    rows = [row for name, analysis in analyses.items() for row in _rows(name, analysis)]
    return pd.DataFrame(rows, columns=header)


def _rows(feedback: str, analysis: Analysis) -> Iterator[list[str]]:
    results, selection = analysis.results, analysis.selection

    def row(label: str, name: str, intra: str) -> list[str]:
        low, high = results[f"alpha/{name}_low"], results[f"alpha/{name}_high"]
        figures = [f"alpha/{name}", f"intra/{intra}mean", f"intra/{intra}sd"]
        inter, mean, sd = (number(results.get(key), ".4f") for key in figures)
        return [label, inter, "n/a" if math.isnan(low) else f"{low:.3f} to {high:.3f}", mean, sd]

    yield row(feedback.capitalize(), "raw", "")
    if selection.normalized:
        yield row("+ normalisation", "normalized", "")
    if (name := selection.options.filter) != "none":
        unnormalized = selection.normalized and not selection.options.normalize
        yield row(f"{'raw ' if unnormalized else ''}+ {name} filter", "filtered", "filtered_")


def systems_table(comparison: SystemComparison) -> pd.DataFrame:
    spec, title = (".1%", "Win rate") if comparison.figure == "win_rate" else (".2f", "Mean rating")
    rows = [
        [name, number(value, spec), f"{number(low, spec)} to {number(high, spec)}", f"{count:,}"]
        for name, value, low, high, count in comparison.table.itertuples()
    ]
    return pd.DataFrame(rows, columns=["System", title, "95% interval", "Judgements"])


def systems_line(comparison: SystemComparison) -> str:
    (first, second), p = comparison.table.index[:2], comparison.p_value
    if not comparison.fair:
        return (
            "These items were chosen to teach a reward model, and overstate how much the systems "
            "differ. To compare systems, make a study with choice=random."
        )
    if math.isnan(p):
        return f"Too few sources compare {first} with {second} to test their difference."
    if p < 0.05:
        return f"The raters prefer {first} to {second} (p = {p:.2g})."
    line = f"The raters do not tell {first} from {second} (p = {p:.2g})."
    if math.isfinite(needed := comparison.items_needed):
        line += f" If the difference is true, about {needed:,.0f} items in all would show it."
    return line


def difficulty_table(questionnaire: pd.DataFrame) -> pd.DataFrame:
    rows = [
        [str(feedback).capitalize(), number(mean, ".2f"), number(sd, ".2f"), str(count)]
        for feedback, mean, sd, count in questionnaire.itertuples()
    ]
    return pd.DataFrame(rows, columns=["Task, from 1 (hard) to 10 (easy)", "Mean", "sd", "Raters"])


def comparison_lines(tests: Mapping[str, float]) -> Iterator[str]:
    for test, statistic, what, units in [
        ("welch", "t", "Intra-rater alphas, by Welch's t-test", "raters with repeats"),
        ("anova", "f", "Alphas of rater pairs, by one-way ANOVA", "rater pairs with shared items"),
    ]:
        value, p = tests[f"{test}/{statistic}"], tests[f"{test}/p"]
        if math.isnan(p):
            yield f"{what}: undefined, as each type needs two or more {units}, not all alike."
        else:
            verdict = "the types differ" if p < 0.05 else "no significant difference"
            if test == "anova" and p < 0.05:
                verdict = "a hint of a difference, as pairs share raters and so make p too small"
            yield f"{what}: {statistic.replace('f', 'F')} = {value:.2f}, p = {p:.3g}; {verdict}."
