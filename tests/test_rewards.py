import math

import pandas as pd
import pytest
import sacrebleu
import tiny
import torch
from torch.testing import assert_close

from hbfl.data.corpus import Corpus
from hbfl.data.ratings import RatingsDataModule, limit_training, split_targets
from hbfl.policies import load_policy
from hbfl.rewards import BiLstmCnn, EncoderEstimator, load_estimator
from hbfl.rewards.auxiliary import auxiliary_targets
from hbfl.rewards.base import collect
from hbfl.rewards.ceilings import SentenceMetric
from hbfl.rewards.controls import shuffled
from hbfl.rewards.encoder import match_features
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
    assert filtered[filtered["split"].isin(["train", "valid"])]["target"].max() < 60
    assert set(filtered["target"]) == set(whole["target"])
    few, more = (limit_training(whole, items, seed=3)["split"] for items in (40, 80))
    assert few.value_counts().to_dict() == {"unused": 360, "test": 100, "train": 35, "valid": 5}
    assert (more[few == "train"] == "train").all()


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


def test_auxiliary_items_fill_their_share_of_training_batches_only():
    split = ["train"] * 4 + ["valid", "test"] + ["auxiliary"] * 3
    targets = pd.DataFrame({"source": "x", "translation": list("abcdefghi"), "split": split})
    targets["target"] = (targets["split"] == "auxiliary").astype(float)
    data = RatingsDataModule(
        targets,
        ["translation"],
        lambda xs, _: torch.zeros(len(xs)),
        batch_size=4,
        seed=0,
        auxiliary_rate=0.8,
    )
    assert next(iter(data.train_dataloader())).targets.tolist() == [0] * 4 + [1] * 16
    for held_out in data.val_dataloader(), data.predict_dataloader():
        assert next(iter(held_out)).targets.tolist() == [0]


def test_auxiliary_targets_by_hand():
    corpus, ranked = Corpus(["x"], ["a b c"]), [["d e f", "a b c", "a b c"]]
    rated = auxiliary_targets(corpus, ranked, "cardinal", "en")
    assert rated["target"].tolist() == pytest.approx([0, 1])
    pairs = auxiliary_targets(corpus, ranked, "pairwise", "en")
    assert pairs.to_numpy().tolist() == [["x", "d e f", "a b c", pytest.approx(1 / (1 + math.e))]]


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
