"""Is one type of feedback more reliable than the other?"""

import math

import numpy as np
import pandas as pd
from scipy import sparse, stats

from hbfl.agreement.alpha import alpha
from hbfl.agreement.analysis import Analysis
from hbfl.agreement.distances import Floats
from hbfl.agreement.filters import MIN_EVIDENCE
from hbfl.agreement.judgements import Judgements

# Pairs grow with the square of the raters, so large crowds are represented by their most active.
_MAX_RATERS, _MAX_PAIRS = 500, 1000


def rater_pair_alphas(judgements: Judgements) -> Floats:
    """Alpha for each two raters who share enough items."""
    rows = judgements.shared_rows()
    raters, units = judgements.raters[rows], judgements.units[rows]
    if not len(rows):
        return np.empty(0)
    active = np.argsort(-np.bincount(raters), kind="stable")[:_MAX_RATERS]
    judged = sparse.csr_array((np.ones(len(rows)), (raters, units)))[active]
    overlap = np.triu((judged @ judged.T).toarray(), 1)
    pairs = np.argwhere(overlap >= MIN_EVIDENCE)
    pairs = pairs[np.argsort(-overlap[tuple(pairs.T)], kind="stable")[:_MAX_PAIRS]]
    own = pd.Series(rows).groupby(raters).indices
    both = (rows[np.concatenate([own[a], own[b]])] for a, b in active[pairs])
    alphas: Floats = np.array(
        [alpha(judgements.units[r], judgements.values[r], judgements.level) for r in both]
    )
    return alphas[np.isfinite(alphas)]


def compare(cardinal: Analysis, pairwise: Analysis) -> dict[str, float]:
    """Welch's t-test on raters' own alphas, and a one-way ANOVA on those of rater pairs."""
    intra = [a.raters["self_agreement"].dropna().to_numpy(float) for a in (cardinal, pairwise)]
    inter = [rater_pair_alphas(a.selection.used) for a in (cardinal, pairwise)]
    results = dict.fromkeys(["welch/t", "welch/p", "anova/f", "anova/p"], math.nan)
    if _testable(intra):
        welch = stats.ttest_ind(intra[0], intra[1], equal_var=False)
        results |= {"welch/t": float(welch.statistic), "welch/p": float(welch.pvalue)}
    if _testable(inter):
        anova = stats.f_oneway(inter[0], inter[1])
        results |= {"anova/f": float(anova.statistic), "anova/p": float(anova.pvalue)}
    return results


def _testable(groups: list[Floats]) -> bool:
    return all(len(group) > 1 for group in groups) and any(np.ptp(group) for group in groups)
