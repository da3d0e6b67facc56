"""One run's results as tables of text, for the terminal and the page alike."""

import math
from typing import NamedTuple

from hbfl.runs import Results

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


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def number(value: object, spec: str) -> str:
    return format(value, spec) if isinstance(value, int | float) and math.isfinite(value) else "n/a"


def caveat(results: Results) -> str:
    """What a reader of a run's test scores must know about leaks."""
    if "test/caveat" in results:
        return str(results["test/caveat"] or "")
    trained = "simulated" in results  # and not merely evaluated
    return "This run was not checked for test sources in its training." * trained


def score_table(results: Results) -> TextTable:
    """Each metric with its interval, and its change if there is a baseline to differ from."""
    trained = results.get("steps") != 0 or "imitation/steps" in results
    compared = ("baseline", "p_value") if "p_value/bleu" in results and trained else None
    return _scores(results, "Test set", "test", compared, ["Before", "Change", "p"])


def reranked_table(results: Results) -> TextTable:
    compared = ("control", "p_value_control") if "control/bleu" in results else None
    return _scores(results, "Reranked", "reranked", compared, ["Control", "Change", "p"])


def _scores(
    results: Results, title: str, part: str, compared: tuple[str, str] | None, labels: list[str]
) -> TextTable:
    scores = {name: value for name, value in results.items() if isinstance(value, float)}
    rows = []
    signed = [key.removeprefix("signature/") for key in results if key.startswith("signature/")]
    for name in filter(lambda name: f"{part}/{name}" in scores, dict.fromkeys([*METRICS, *signed])):
        score, low, high = (scores[f"{part}/{name}{end}"] for end in ("", "_low", "_high"))
        spec = ".2f" if name in METRICS else ".4f"  # a scorer of the user's may run from 0 to 1
        row = [METRICS.get(name, name), f"{score:{spec}}", f"{low:{spec}} to {high:{spec}}"]
        if compared:
            before, p = (scores[f"{prefix}/{name}"] for prefix in compared)
            row += [f"{before:{spec}}", f"{score - before:+{spec}}", f"{p:.4f}"]
        rows.append(row)
    return TextTable([title, "Score", "95% interval", *labels * bool(compared)], rows)


def audit_table(results: Results) -> TextTable:
    rows = []
    for name, label in ESTIMATOR.items():
        if (key := f"estimator/{name}") in results:
            keys = key, f"{key}_low", f"{key}_high", f"length_only/{name}"
            value, low, high, length = (number(results[k], ".3f") for k in keys)
            rows.append([label, value, f"{low} to {high}", length])
    return TextTable(["Estimator, held-out sources", "Value", "95% interval", "Length only"], rows)


def alpha_table(results: Results) -> TextTable:
    prefixes = [key.removesuffix("alpha/raw") for key in results if key.endswith("alpha/raw")]
    rows = [
        [
            prefix.strip("/") or "all",
            *(number(results[f"{prefix}ratings/{name}"], ",") for name in ("rows", "raters")),
            *(number(results[f"{prefix}alpha/{name}"], ".3f") for name in ("raw", "filtered")),
        ]
        for prefix in prefixes
    ]
    return TextTable(["Ratings", "Judgements", "Raters", "Alpha", "Alpha as used"], rows)


def damage_table(results: Results) -> TextTable:
    texts = {"damage": "Rated text", "damage_in_domain": "Validation text"}
    keys = [key.split("/") for key in results if key.partition("/")[0] in texts]
    parts, kinds = (dict.fromkeys(key[i] for key in keys) for i in (0, 1))
    rows = [
        [kind.replace("_", " "), *(number(results.get(f"{part}/{kind}"), ".0%") for part in parts)]
        for kind in kinds
    ]
    return TextTable(["Synthetic damage lowers the reward", *(texts[p] for p in parts)], rows)
