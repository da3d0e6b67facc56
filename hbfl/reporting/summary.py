"""Tables over jobs: the paper's Tables 3 and 4, and the sentences that changed most."""

import json
from collections.abc import Sequence

import pandas as pd

from hbfl.metrics.sacre import SacreScorer
from hbfl.reporting.runs import StoredRun
from hbfl.reporting.tables import ESTIMATOR, METRICS, caveat, number


def results_by_label(jobs: Sequence[StoredRun], needed: str) -> list[tuple[str, pd.DataFrame]]:
    """For each label, the results of its seeds, among the jobs that have the result `needed`."""
    rows = [
        job.results | {"label": job.label(), "caveat": caveat(job.results)}
        for job in jobs
        if needed in job.results
    ]
    groups = pd.DataFrame(rows, columns=None if rows else ["label"]).groupby("label", sort=False)
    return [(str(label), seeds) for label, seeds in groups]


def distinct_agreements(jobs: Sequence[StoredRun]) -> list[StoredRun]:
    """For each table of agreement, the first job that has it."""
    tables = [(job.table("agreement"), job) for job in reversed(jobs)]
    first = {table.to_csv(): job.folder for table, job in tables if not table.empty}
    return [job for job in jobs if job.folder in first.values()]


def agreement_table(jobs: Sequence[StoredRun]) -> pd.DataFrame:
    tables, labels = [job.table("agreement") for job in jobs], [job.label() for job in jobs]
    if len(tables) < 2:
        return next(iter(tables), pd.DataFrame())
    return pd.concat(tables, keys=labels, names=["Job"]).reset_index("Job").fillna("")


def estimator_table(jobs: Sequence[StoredRun]) -> pd.DataFrame:
    titles = {f"estimator/{name}": title for name, title in ESTIMATOR.items()}
    return pd.DataFrame(
        {"Estimator of": label, "Runs": str(len(seeds))}
        | {title: _spread(seeds[key], ".3f") for key, title in titles.items() if key in seeds}
        for label, seeds in results_by_label(jobs, "estimator/spearman_human")
    )


def translation_table(jobs: Sequence[StoredRun]) -> pd.DataFrame:
    """Each row follows its starting model's. A star needs all seeds significant, and no leak."""
    rows, start = [], None
    for label, seeds in results_by_label(jobs, "test/bleu"):
        names = [name for name in METRICS if f"test/{name}" in seeds]
        row = {"Model": label, "Runs": str(len(seeds))}
        if "baseline/bleu" in seeds and seeds["baseline/bleu"].notna().all():
            before = {METRICS[name]: _spread(seeds[f"baseline/{name}"], ".2f") for name in names}
            if before != start:
                rows.append(row | {"Model": "starting model", "BLEU gain": ""} | (start := before))
            row["BLEU gain"] = _spread(seeds["test/bleu"] - seeds["baseline/bleu"], "+.2f")
        leaked = seeds.filter(regex="^test/(seen|rated)_sources").gt(0).any(axis=None)
        for name in names:
            p = seeds[f"p_value/{name}"].max() if f"p_value/{name}" in seeds and not leaked else 1
            stars = "**" if p < 0.01 else "*" if p < 0.05 else ""
            row[METRICS[name]] = _spread(seeds[f"test/{name}"], ".2f") + stars
        rows.append(row | {"Caveat": " ".join(seeds["caveat"].unique()).strip()})
    table = pd.DataFrame(rows).fillna("")
    return table.drop(columns="Caveat") if rows and not table["Caveat"].any() else table


def changed_sentences(job: StoredRun, count: int = 5) -> pd.DataFrame:
    """Those that gained most in sentence chrF, then those that lost most."""
    table = job.table("translations")
    if not {"reference", "before"} <= set(table.columns):
        return pd.DataFrame()
    settings = json.loads((job.folder / "settings.json").read_text(encoding="utf-8"))
    chrf = SacreScorer("chrf", settings["data"]["target_lang"])
    before, after = (
        pd.Series(chrf.sentence_scores(table[side].tolist(), table["reference"].tolist()))
        for side in ("before", "after")
    )
    table.insert(0, "chrF change", change := after - before)
    better, worse = table[change > 0], table[change < 0]
    return pd.concat([better.nlargest(count, "chrF change"), worse.nsmallest(count, "chrF change")])


def _spread(values: pd.Series[float], spec: str) -> str:
    """The mean, and the standard deviation if there are several."""
    values = pd.to_numeric(values).dropna()
    mean = number(values.mean(), spec)
    return f"{mean} ± {values.std():{spec.lstrip('+')}}" if len(values) > 1 else mean
