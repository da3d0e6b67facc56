"""Filters, the rater table and the comparison of feedback types, on simulated raters."""

from itertools import combinations
from random import Random

import krippendorff
import numpy as np
import pandas as pd
import pytest
import tiny
from scipy import stats

from hbfl.agreement.analysis import analyze
from hbfl.agreement.comparison import compare
from hbfl.agreement.selection import Options, Selection
from hbfl.data.demo.raters import cardinal_ratings, make_pair, make_raters, pairwise_ratings
from hbfl.feedback.read import read_ratings
from hbfl.feedback.targets import training_targets
from hbfl.reporting.advice import advice

SIMULATE = {"cardinal": cardinal_ratings, "pairwise": pairwise_ratings}
SENTENCES = list({sentence.source: sentence for sentence in tiny.SENTENCES}.values())


def simulate(feedback, seed=0, raters=8, careless=2, pairs=199):
    random = Random(seed)
    items = [make_pair(sentence, random) for sentence in SENTENCES[:pairs]]
    return SIMULATE[feedback](items, make_raters(raters, careless, random), random)


@pytest.fixture
def read(tmp_path):
    def through_a_file(table):
        table.to_csv(tmp_path / "ratings.csv", index=False)
        return read_ratings(tmp_path / "ratings.csv")

    return through_a_file


@pytest.mark.parametrize("feedback", SIMULATE)
@pytest.mark.parametrize("criterion", ["self", "others"])
def test_the_rater_filter_finds_the_careless(read, feedback, criterion):
    found = wronged = 0
    for seed in range(10):
        ratings = read(simulate(feedback, seed))
        kept = set(Selection(ratings, Options(criterion=criterion)).kept.table["rater"])
        dropped = set(ratings.table["rater"]) - kept
        found += sum("careless" in name for name in dropped)
        wronged += sum("careless" not in name for name in dropped)
    print(f"{feedback} {criterion}: {found} of 20 careless and {wronged} of 60 careful dropped")
    assert found >= 18 and wronged <= 6


def test_without_repeats_raters_are_judged_by_the_others_or_kept_and_named(read):
    table = simulate("cardinal").drop_duplicates(["rater", "source", "translation"])
    table = pd.concat([table, table[:3].assign(rater="newcomer")])
    analysis = analyze(read(table), bootstrap=0)
    status = analysis.raters.set_index("rater")["status"]
    assert analysis.selection.filter.criterion == "others"
    assert status["simulated-08-careless"] == "dropped"
    assert status["newcomer"] == "kept, too little evidence"
    assert any("too few" in line and "newcomer" in line for line in advice(analysis))


@pytest.mark.parametrize("name", ["rater", "item"])
def test_the_default_threshold_leaves_something_even_of_noise(read, name):
    for seed in range(5):
        ratings = read(simulate("cardinal", seed, raters=3, careless=3, pairs=40))
        assert Selection(ratings, Options(filter=name)).keep.mean() >= 1 / 3


def test_the_item_filter_by_hand(read):
    # Variances of 0, 2 and 8 score 1, 0.75 and 0; an item with one rater has no score.
    table = pd.DataFrame({"rater": list("xyxyxyx"), "item": list("aabbccd")})
    ratings = read(table.assign(rating=[3, 3, 2, 4, 1, 5, 1]))
    for threshold, kept in [(0, "abcd"), (0.75, "abd"), (0.76, "ad")]:
        selection = Selection(ratings, Options(normalize=False, filter="item", threshold=threshold))
        assert "".join(selection.kept.table["item"].unique()) == kept


def test_shuffled_ratings_show_what_selection_alone_does(read):
    analysis = analyze(read(simulate("cardinal", raters=3, careless=0)), Options(filter="item"), 0)
    curve = analysis.curves.query("filter == 'item'").set_index("threshold")
    assert curve["alpha"][0] == analysis.results["alpha/normalized"]
    assert abs(curve["alpha_shuffled"][0]) < 0.03 and curve["alpha_shuffled"][0.85] > 0.3
    assert curve["kept"].is_monotonic_decreasing


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval", "ratio"])
def test_intra_rater_alpha_agrees_with_the_package(read, level):
    table = simulate("cardinal", raters=3, careless=1, pairs=40)
    table["showing"] = table.groupby(["rater", "source", "translation"]).cumcount()
    expected = [
        krippendorff.alpha(
            rows.pivot(index="showing", columns=["source", "translation"], values="rating"),
            level_of_measurement=level,
        )
        for _, rows in table.groupby("rater")
    ]
    results = analyze(read(table), Options(level=level), bootstrap=0).results
    assert results["intra/mean"] == pytest.approx(np.mean(expected))
    assert results["intra/sd"] == pytest.approx(np.std(expected, ddof=1))


@pytest.mark.parametrize("feedback", SIMULATE)
def test_renaming_raters_and_swapping_sides_change_nothing(read, feedback):
    for seed in range(3):
        table = simulate(feedback, seed, pairs=50)
        other = table.assign(rater=table["rater"].str[::-1])
        if feedback == "pairwise":
            swap = np.random.default_rng(seed).random(len(table)) < 0.5
            sides = ["translation_a", "translation_b"]
            other.loc[swap, sides] = other.loc[swap, sides[::-1]].to_numpy()
            other.loc[swap, "preference"] = other["preference"].replace({"a": "b", "b": "a"})
        first, second = read(table), read(other)
        results = [analyze(ratings, bootstrap=50).results for ratings in (first, second)]
        assert results[0] == pytest.approx(results[1], nan_ok=True)
        pd.testing.assert_frame_equal(training_targets(first), training_targets(second))


def test_the_rater_table_by_hand(read):
    table = pd.DataFrame({"rater": list("xxxyyy"), "item": list("abcabc")})
    analysis = analyze(read(table.assign(rating=[2, 3, 4, 1, 1, 1])), bootstrap=0)
    raters = analysis.raters.set_index("rater")
    assert raters.loc["x", ["count", "mean", "bias", "spread"]].tolist() == [3, 3, 2, 1]
    assert "Only ever gave one rating, so their z-scores are 0: y." in advice(analysis)


def test_a_mistyped_rating_is_pointed_out(read):
    table = simulate("cardinal", raters=2, careless=0, pairs=40)
    assert "typing" not in next(advice(analyze(read(table), bootstrap=0)))
    table.loc[3, "rating"] = 44
    assert "there is 44 by simulated-01" in next(advice(analyze(read(table), bootstrap=0)))


def test_side_bias_is_measured_on_the_sides_as_shown(read):
    table = simulate("pairwise", raters=3, careless=0)
    table.loc[table["rater"] == "simulated-02", "preference"] = "b"
    analysis = analyze(read(table), bootstrap=0)
    assert analysis.raters.set_index("rater")["side_bias"]["simulated-02"] == -0.5
    assert "Favour one side of the screen: simulated-02." in advice(analysis)


def test_the_comparison_of_feedback_types(read):
    analyses = [analyze(read(simulate(f, raters=4, pairs=60)), bootstrap=0) for f in SIMULATE]
    between = []
    for analysis, column in zip(analyses, ["z_score", "value"], strict=True):
        first = analysis.selection.ratings.table.drop_duplicates(["rater", "unit"])
        matrix = first.pivot(index="rater", columns="unit", values=column).to_numpy()
        between.append([krippendorff.alpha(np.array(two)) for two in combinations(matrix, 2)])
    a, b = (analysis.raters["self_agreement"] for analysis in analyses)
    tests = compare(*analyses)
    assert tests["welch/t"] == pytest.approx(
        (a.mean() - b.mean()) / (a.var() / 4 + b.var() / 4) ** 0.5
    )
    assert tests["anova/p"] == pytest.approx(stats.ttest_ind(*between).pvalue)  # F is t squared
