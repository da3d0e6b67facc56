import math

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from scipy import stats

from hbfl.metrics.corpus import sentence_ter
from hbfl.rewards.audit import audit_damage, audit_ratings
from hbfl.rewards.damage import KINDS, damage
from hbfl.rewards.quality import Figure, pair_accuracy, spearman
from hbfl.runs.errors import UserError

RATED = pd.DataFrame({"source": "x", "translation": ["a", "bb", "ccc"], "target": [1.0, 0, 0.5]})


def test_the_statistics():
    assert pair_accuracy([1, -1, 0], wins=[3, 1, 2], losses=[1, 3, 0]) == pytest.approx(0.7)
    assert math.isnan(spearman([1, 1, 1], [1, 2, 3]))
    x, y = np.random.default_rng(0).integers(5, size=(2, 50))
    assert spearman(x, y) == pytest.approx(stats.spearmanr(x, y).statistic)
    ter = sentence_ter(["a b c", "a b x", "a"], ["a b c", "a b c", ""], "en")
    assert ter == pytest.approx([0, 100 / 3, math.nan], nan_ok=True)


def test_ratings_by_hand():
    results = audit_ratings(RATED, np.array([[1.0], [2], [3]]), np.array([[9.0], [5], [0]]))
    names = ["spearman_human", "pair_accuracy", "spearman_ter"]
    assert [results[f"estimator/{name}"] for name in names] == pytest.approx([-0.5, 1 / 3, -1])
    assert [results[f"length_only/{name}"] for name in names] == pytest.approx([0.5, 2 / 3, 1])


def test_pairs_by_hand():
    sides = {"translation_a": ["a", "a", "bb"], "translation_b": ["bb", "ccc", "ccc"]}
    votes = {"wins": [1, 0, 3], "losses": [1, 2, 0], "target": [0.5, 0, 1]}
    rewards = np.array([[1.0, 4], [1, 2], [4, 2]])
    results = audit_ratings(pd.DataFrame({"source": "x", **sides, **votes}), rewards, -rewards)
    both_ways = stats.spearmanr([-3, -1, 2, 3, 1, -2], [0.5, 0, 1, 0.5, 1, 0]).statistic
    assert results["estimator/spearman_human"] == pytest.approx(both_ways)
    assert results["estimator/pair_accuracy"] == pytest.approx(6 / 7)
    assert results["estimator/spearman_ter"] == pytest.approx(-1)


def test_a_flat_estimator_stops_the_run():
    with pytest.raises(UserError, match="same reward"):
        audit_ratings(RATED, np.full((3, 1), 0.5), None)


def test_copies_of_a_source_do_not_narrow_the_interval():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)))
    low, high = Figure(spearman, rows).interval()
    assert high - low == pytest.approx(2 * 1.96 / 399**0.5, rel=0.15)
    assert Figure(spearman, pd.concat([rows] * 4)).interval() == pytest.approx((low, high))


def test_each_kind_of_damage():
    found = {
        d.kind: d.text for d in damage(["w x y z", "s"], ["a 12 c d", "o p q"], 0) if not d.row
    }
    assert found.keys() == KINDS.keys()
    expected = {"cut": "a 12", "padded": "a 12 c d o p", "half_translated": "a 12 y z", "empty": ""}
    assert found.items() >= {**expected, "untranslated": "w x y z", "unrelated": "o p q"}.items()
    assert sorted(found["shuffled"].split()) == ["12", "a", "c", "d"]
    assert len(found["dropped"].split()) == 3 < 4 < len(found["repeated"].split())
    assert 12 < int(found["number_changed"].split()[1]) < 22


def test_unspaced_text_is_damaged_by_character_and_unchanged_text_is_no_damage():
    found = {d.kind: d.text for d in damage(["the cat sleeps"], ["猫在睡觉"], 0)}
    assert found["cut"] == "猫在" and not found.keys() & {"number_changed", "unrelated"}


def test_the_audit_sees_what_a_reward_is_blind_to():
    class Wordy:
        def score(self, sources, translations):
            return torch.tensor([float(len(text.split())) for text in translations])

    targets = pd.DataFrame({"source": tiny.SOURCES, "translation": tiny.REFERENCES})
    shares = audit_damage(Wordy(), targets, seed=0)
    assert [shares[f"damage/{k}"] for k in ("cut", "empty", "repeated", "shuffled")] == [1, 1, 0, 0]
