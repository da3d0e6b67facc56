"""Alpha against published values, the krippendorff package, and simulation."""

import math

import krippendorff
import numpy as np
import pandas as pd
import pytest

from hbfl.agreement.alpha import alpha, exact_agreement, ratings_needed, why_undefined
from hbfl.agreement.bootstrap import alpha_interval, resampled_alpha
from hbfl.agreement.judgements import Judgements
from hbfl.feedback.read import read_ratings
from hbfl.io.errors import UserError

LEVELS = ["nominal", "ordinal", "interval", "ratio"]


def long_form(matrix):
    raters, units = np.nonzero(~np.isnan(matrix))
    return units, matrix[raters, units]


def sparse_table(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 8), random.integers(12, 40)
    matrix = random.choice(random.uniform(0, 9, random.integers(2, 9)).round(1), shape)
    return np.where(random.random(shape) < random.uniform(0, 0.5), np.nan, matrix)


@pytest.mark.parametrize("level", LEVELS)
def test_random_sparse_tables_agree_with_the_package(level):
    for matrix in map(sparse_table, range(60)):
        expected = krippendorff.alpha(matrix, level_of_measurement=level)
        assert alpha(*long_form(matrix), level) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("level", LEVELS)
def test_a_resample_is_the_table_with_its_items_copied(level):
    for seed in range(15):
        matrix = sparse_table(seed)
        matrix = matrix[:, (~np.isnan(matrix)).sum(0) > 1]
        copies = np.random.default_rng(seed).integers(0, 4, matrix.shape[1])
        expected = krippendorff.alpha(matrix.repeat(copies, 1), level_of_measurement=level)
        found = resampled_alpha(*long_form(matrix), level)(copies.astype(float))
        assert found == pytest.approx(expected, abs=1e-9)


def test_a_large_offset_costs_no_precision():
    units, values = long_form(sparse_table(1))
    assert alpha(units, values + 1e9) == pytest.approx(alpha(units, values), abs=1e-6)


def test_undefined_alpha_has_a_reason():
    for units, reason in [([0, 1, 2], "no item"), ([0, 0, 1], "are the same")]:
        arrays = np.array(units), np.array([0.1, 0.1, 5])
        assert math.isnan(alpha(*arrays)) and reason in why_undefined(*arrays)
        assert np.isnan(alpha_interval(*arrays, "interval")).all()


def test_the_ratio_level_refuses_what_it_cannot_do():
    with pytest.raises(UserError, match="distinct values squared"):
        alpha(np.arange(2000) // 2, np.arange(2000.0), "ratio")
    with pytest.raises(UserError, match="0 or more"):
        alpha(np.array([0, 0]), np.array([-1.0, 1]), "ratio")


def test_by_hand():
    assert exact_agreement(np.array([0, 0, 1, 1, 2]), np.array([1.0, 1, 1, 2, 3])) == 0.5
    assert [ratings_needed(single) for single in (0.2, 0.5, 0.8, 1.0)] == [16, 4, 1, 1]


def test_the_interval_covers_the_true_alpha_95_times_in_100():
    """Simulated raters: item variance 1 and noise variance 1.5 make the true alpha 0.4."""
    random, units, covered = np.random.default_rng(0), np.arange(600) // 3, 0
    for seed in range(400):
        values = random.normal(size=200)[units] + random.normal(0, 1.5**0.5, 600)
        low, high = alpha_interval(units, values, "interval", samples=400, seed=seed)
        covered += low <= 0.4 <= high
    print(f"coverage {covered / 400}")
    assert 0.92 <= covered / 400 <= 0.98


def test_the_published_examples(shared):
    for row in pd.read_csv(shared / "krippendorff/expected.csv").itertuples():
        ratings = read_ratings(shared / "krippendorff" / row.file)
        assert Judgements.of(ratings, row.level).alpha() == pytest.approx(row.computed, abs=1e-10)


def test_wmt17_direct_assessment(shared):
    ratings = read_ratings(shared / "wmt17-da-deen/ratings.csv.gz")
    assert list(ratings.counts().values()) == [32_507, 244, 21_617, 0]
    assert Judgements.of(ratings, "interval").shared_items() == 5_645
    found = [
        Judgements.of(ratings, "interval").alpha(),
        Judgements.of(ratings, "ordinal").alpha(),
        Judgements.of(ratings, "interval", normalize=True).alpha(),
    ]
    ratings.table["value"] = (ratings.table["value"] // 20).clip(upper=4) + 1
    found += [Judgements.of(ratings, level).alpha() for level in ("interval", "ordinal")]
    assert found == pytest.approx([0.174988, 0.207331, 0.219149, 0.141774, 0.149345], abs=1e-6)


def test_wmt17_with_an_item_column(shared, tmp_path):
    table = pd.read_csv(shared / "wmt17-da-deen/ratings.csv.gz")
    table["item"] = table["system"] + " " + table["segment"].astype(str)
    table[["rater", "item", "rating"]].to_csv(tmp_path / "ratings.csv")
    ratings = read_ratings(tmp_path / "ratings.csv")
    options = [("interval", False), ("ordinal", False), ("interval", True)]
    found = [Judgements.of(ratings, *option).alpha() for option in options]
    assert found == pytest.approx([0.172085, 0.203654, 0.215114], abs=1e-6)


@pytest.mark.parametrize(
    ("file", "items", "expected"),
    [
        ("preferences.csv.gz", 10_849, [0.434689, 0.545926, 0.545962]),
        ("original/wmt16.collapsed.deu-eng.csv", 10_861, [0.435963, 0.547856, 0.547861]),
    ],
)
def test_wmt16_rankings(shared, file, items, expected):
    ratings = read_ratings(shared / "wmt16-rr-deen" / file)
    assert list(ratings.counts().values()) == [12_926, 35, items, 0]
    found = [Judgements.of(ratings, level).alpha() for level in LEVELS[:3]]
    assert found == pytest.approx(expected, abs=1e-6)


def test_wmt17_as_published_and_mqm(shared):
    published = read_ratings(shared / "wmt17-da-deen/original/ad-deen-good-stnd.csv")
    assert published.counts()["ratings/skipped"] == 4_058 + 4_059
    assert Judgements.of(published, "interval").alpha() == pytest.approx(0.209961, abs=1e-6)
    mqm = read_ratings(shared / "mqm-ted-ende/ratings.csv.gz")
    assert Judgements.of(mqm, "interval").alpha() == pytest.approx(0.214789, abs=1e-6)
