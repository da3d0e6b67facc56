import math

import numpy as np
import pandas as pd
import pytest
import tiny
from scipy import stats

from hbfl.io.errors import UserError
from hbfl.metrics.sacre import sentence_ter
from hbfl.rewards.audit import audit_damage, audit_ratings
from hbfl.rewards.damage import KINDS, TRAINED, damage_cases
from hbfl.rewards.quality import Statistic, pair_accuracy, spearman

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
    low, high = Statistic(spearman, rows).interval()
    assert high - low == pytest.approx(2 * 1.96 / 399**0.5, rel=0.15)
    assert Statistic(spearman, pd.concat([rows] * 4)).interval() == pytest.approx((low, high))


def damaged(sources, texts, count=10, **options):
    return damage_cases(pd.DataFrame({"source": sources, "text": texts}), count, 0, **options)


def test_each_kind_of_damage():
    cases = damaged(["w x y z", "s"], ["a 12 c d", "o p q"]).query("source != 's'")
    found = dict(zip(cases["kind"], cases["translation_b"], strict=True))
    assert found.keys() == KINDS.keys() - {"garbled"}  # its words are too short for that
    assert (
        found.items()
        >= {
            "cut": "a 12",
            "padded": "a 12 c d o p",
            "untranslated": "w x y z",
            "half_translated": "a 12 y z",
            "unrelated": "o p q",
            "empty": "",
            "echoed": "w x y z a 12 c d",
            "doubled": "a 12 c d a 12 c d",
            "stuttered": "a 12 c d d d d",
            "rotated": "c d a 12",
        }.items()
    )
    assert sorted(found["shuffled"].split()) == ["12", "a", "c", "d"]
    assert len(found["dropped"].split()) == 3 < 4 < len(found["repeated"].split())
    assert len(found["replaced"].split()) == 4 and "p" in found["replaced"]
    assert 12 < int(found["number_changed"].split()[1]) < 22


def test_training_sees_neither_unseen_kinds_nor_unchanged_text():
    texts = [f"{text} {{name}}" for text in tiny.REFERENCES]
    cases = damaged(tiny.SOURCES, texts, 30, training=True)
    assert cases["kind"].value_counts().to_dict() == dict.fromkeys(TRAINED, 30)
    assert (cases["translation_a"] != cases["translation_b"]).all()


def test_unspaced_text_is_damaged_by_character():
    found = damaged(["the cat sleeps"], ["猫在睡觉"]).set_index("kind")["translation_b"]
    assert found["cut"] == "猫在" and not {"number_changed", "unrelated"} & set(found.index)


def test_the_audit_sees_what_a_reward_is_blind_to():
    cases = damaged(tiny.SOURCES, tiny.REFERENCES)
    shares = audit_damage(lambda _, texts: [len(text.split()) for text in texts], cases)
    assert [shares[kind] for kind in ("cut", "empty", "repeated", "shuffled")] == [1, 1, 0, 0]
