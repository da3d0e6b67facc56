import math

import numpy as np
import pandas as pd
import pytest
import sacrebleu
import tiny
import torch
from torch.testing import assert_close

from hbfl.data.corpus import Corpus
from hbfl.data.ratings import RatingsDataModule, split_targets
from hbfl.policies import load_policy
from hbfl.rewards import BiLstmCnn, EncoderEstimator, load_estimator
from hbfl.rewards.base import collect
from hbfl.rewards.ceilings import SentenceMetric
from hbfl.rewards.controls import shuffled
from hbfl.rewards.encoder import match_features
from hbfl.rewards.quality import held_out_quality, pair_accuracy, spearman
from hbfl.runs.errors import UserError

SOURCES = [*tiny.SOURCES[:4], tiny.SOURCES[0], "Kind"]
TEXTS = [*tiny.REFERENCES[:4], tiny.REFERENCES[0], ""]


@pytest.fixture(scope="module", params=["bilstm_cnn", "encoder"])
def estimator(request, tmp_path_factory):
    torch.manual_seed(0)
    if request.param == "bilstm_cnn":
        return BiLstmCnn.untrained(tiny.SOURCES + tiny.REFERENCES, 350, 8, 4, 3, 0.5).eval()
    folder = tiny.save_model("encoder", tmp_path_factory.mktemp("encoder"))
    estimator = EncoderEstimator.pretrained(str(folder)).eval()
    estimator.calibrate(estimator.featurize(tiny.SOURCES, tiny.REFERENCES))
    torch.nn.init.normal_(estimator.head.weight, std=0.1)
    return estimator


def test_the_batch_does_not_change_a_reward(estimator):
    alone = torch.cat([estimator.score([x], [y]) for x, y in zip(SOURCES, TEXTS, strict=True)])
    assert alone.isfinite().all() and len(alone.unique()) == 5
    assert_close(estimator.score(SOURCES, TEXTS), alone, atol=1e-3, rtol=1e-4)


def test_a_checkpoint_is_all_it_takes(estimator, tmp_path):
    path = tmp_path / "estimator.ckpt"
    estimator.save(path)
    assert_close(load_estimator(path).score(SOURCES, TEXTS), estimator.score(SOURCES, TEXTS))
    with pytest.raises(UserError, match="holds the estimator, not the policy"):
        load_policy(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(UserError, match="damaged"):
        load_estimator(path)


def test_overlong_texts_are_counted(estimator):
    before = estimator.cut_texts
    assert estimator.score(["Kind"], ["child " * 900]).isfinite().all()
    assert estimator.cut_texts == before + 1


def test_match_features_by_hand():
    source, translation = torch.tensor([[[1.0, 0], [0, 2]]]), torch.tensor([[[3.0, 0]]])
    expected = torch.tensor([0.5, 0, 1, 1, 1 / math.sqrt(5)])
    assert_close(match_features(source, translation), expected)


def test_no_source_is_in_two_splits_and_a_filter_leaves_the_test_alone():
    everything = pd.DataFrame({"source": [f"s{i % 100}" for i in range(500)], "target": range(500)})
    whole = split_targets(everything, everything, 0.2, seed=3)
    assert (whole.groupby("source")["split"].nunique() == 1).all()
    assert whole["split"].value_counts().to_dict() == {"train": 350, "test": 100, "valid": 50}
    filtered = split_targets(everything, everything[:60], 0.2, seed=3)
    tests = [t[t["split"] == "test"]["target"].tolist() for t in (whole, filtered)]
    assert tests[0] == tests[1]
    assert filtered[filtered["split"] != "test"]["target"].max() < 60


def test_each_translation_is_featurized_once_and_served_on_its_own_side():
    calls = []

    def featurize(sources, translations):
        calls.extend(translations)
        return torch.tensor([float(text) for text in translations])

    sides = {"a": ["1", "1", "2", "1"], "b": ["2", "3", "3", "4"]}
    targets = pd.DataFrame(
        {"source": "x", **sides, "target": 0.5, "split": ["train"] + ["test"] * 3}
    )
    data = RatingsDataModule(targets, ["a", "b"], featurize, batch_size=2, seed=0)
    assert sorted(calls) == ["1", "2", "3", "4"]
    assert next(iter(data.predict_dataloader())).features.tolist() == [[1, 3], [2, 3], [1, 4]]


def test_quality_by_hand():
    assert pair_accuracy([1, -1, 0], wins=[3, 1, 2], losses=[1, 3, 0]) == pytest.approx(0.7)
    assert math.isnan(spearman([1, 1, 1], [1, 2, 3]))
    targets = pd.DataFrame(
        {
            "source": "x",
            "translation": ["a b c", "a b x", "x y z"],
            "reference": "a b c",
            "target": [1.0, 0.0, 0.5],
        }
    )
    quality = held_out_quality(targets, ["translation"], np.array([[3.0], [2], [1]]), "en")
    assert quality == pytest.approx(
        {
            "estimator/spearman_human": 0.5,
            "estimator/pair_accuracy": 2 / 3,
            "estimator/spearman_ter": -1.0,
        }
    )


def test_the_ceiling_is_sentence_bleu_against_all_references_of_a_source():
    corpus = Corpus(["x", "y", "x"], ["a b c", "the cat sat on it", "d e f"])
    rewards = SentenceMetric(corpus, "en", "bleu")(
        ["x", "x", "y"], ["a b c", "d e f", "the cat is"]
    )
    expected = sacrebleu.sentence_bleu("the cat is", ["the cat sat on it"]).score / 100
    assert rewards == pytest.approx([1, 1, expected])


def test_shuffling_moves_rewards_between_sources():
    torch.manual_seed(0)
    sources = ["x"] * 20 + ["y"] * 20
    rewards = shuffled(lambda xs, _: [float(x == "y") for x in xs])(sources, sources)
    assert rewards.sum() == 20 and 0 < rewards[:20].sum() < 20


@pytest.mark.parametrize("returned", [[1.0], [1.0, math.nan], None, ["a", "b"], 1.0])
def test_a_faulty_reward_is_named(returned):
    with pytest.raises(UserError, match="The reward"):
        collect(lambda *_: returned, ["x", "y"], ["a", "b"])
