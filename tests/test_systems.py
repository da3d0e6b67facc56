"""Comparing systems, on simulated raters whose true win rate is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hbfl.agreement.systems import compare_systems
from hbfl.feedback.ratings import Ratings
from hbfl.sheets.choice import random_items, ratable

STUDIES = 400


def study(random, lead, sources=60, raters=3):
    """Raters share each source's difference in quality, and call a small one a tie."""
    felt = lead + random.normal(size=(sources, 1)) + random.normal(size=(sources, raters))
    unit = np.arange(sources).repeat(raters)
    value = (np.sign(felt) * (abs(felt) > 0.3)).ravel()
    table = {"unit": unit, "value": value, "system_a": "new", "system_b": "old"}
    return Ratings("pairwise", pd.DataFrame(table))


@pytest.mark.parametrize("lead", [0.0, 0.8])
def test_the_interval_covers_the_truth_and_the_test_keeps_its_level(lead):
    random, felt = np.random.default_rng(0), stats.norm(lead, 2**0.5)
    truth = (felt.sf(0.3) + felt.sf(-0.3)) / 2
    found = pd.DataFrame(compare_systems(study(random, lead)).results() for _ in range(STUDIES))
    low, high = found["systems/new/win_rate_low"], found["systems/new/win_rate_high"]
    covered, different = (
        ((low <= truth) & (truth <= high)).mean(),
        (found["systems/p_value"] < 0.05).mean(),
    )
    print(
        f"true win rate {truth:.3f}: covered in {covered:.1%}, called different in {different:.1%}"
    )
    assert 0.925 < covered < 0.975
    assert different > 0.9 if lead else 0.025 < different < 0.075


def test_means_of_paired_items_get_the_paired_t_test():
    a, b = np.random.default_rng(0).normal([[3.3], [3.0]], 1, (2, 30))
    table = {"unit": range(60), "source": [*range(30)] * 2, "value": [*a, *b]}
    found = compare_systems(
        Ratings("cardinal", pd.DataFrame(table | {"system": ["a"] * 30 + ["b"] * 30}))
    )
    test, results = stats.ttest_rel(a, b), found.results()
    assert found.p_value == pytest.approx(test.pvalue)
    interval = results["systems/a/mean_low"], results["systems/a/mean_high"]
    assert interval == pytest.approx(tuple(stats.ttest_1samp(a, 0).confidence_interval()))
    assert found.items_needed == pytest.approx(60 * (2.8016 / test.statistic) ** 2, abs=1)


def test_a_shared_output_counts_for_both_systems():
    systems = ["1: a+b.en+2: c", "1: a+b.en", "2: c"]
    table = pd.DataFrame({"unit": [0, 1, 2], "source": ["x", "y", "y"], "value": [5, 3, 1]})
    means = compare_systems(Ratings("cardinal", table.assign(system=systems))).table["value"]
    assert means.to_dict() == {"1: a+b.en": 4, "2: c": 3}


def test_a_random_choice_ignores_how_far_outputs_differ():
    rows = [(f"s{n}", text, text[0]) for n in range(9) for text in ("a", "b" * (1 + n))]
    outputs = ratable(pd.DataFrame(rows, columns=["source", "translation", "system"]))
    assert random_items(outputs, "pairwise", 3, 0)["source"].tolist() == ["s0", "s1", "s2"]
    assert random_items(outputs, "cardinal", 5, 0)["source"].tolist() == ["s0", "s0", "s1", "s1"]
