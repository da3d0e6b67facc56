import math
from random import Random

import pandas as pd
import pytest
import sacrebleu
import tiny
import torch
from torch.testing import assert_close

from hbfl.data.corpus import Corpus
from hbfl.data.demo.language import Grammar
from hbfl.data.domains import separability
from hbfl.data.ratings import RatingsDataModule, limit_training, split_targets
from hbfl.io.errors import UserError
from hbfl.policies import load_policy
from hbfl.rewards import BiLstmCnn, EncoderEstimator, load_estimator
from hbfl.rewards.auxiliary import auxiliary_targets
from hbfl.rewards.base import Scale, collect
from hbfl.rewards.ceilings import SentenceMetric
from hbfl.rewards.controls import shuffled
from hbfl.rewards.encoder import Head
from hbfl.rewards.features import match_features, surface_features
from hbfl.rewards.module import LossScales, RewardEstimatorModule
from hbfl.training.optimization import Optimization

SOURCES = [*tiny.SOURCES[:4], tiny.SOURCES[0], "Kind"]
TEXTS = [*tiny.REFERENCES[:4], tiny.REFERENCES[0], ""]


@pytest.fixture(scope="module", params=["bilstm_cnn", "encoder", "int8"])
def estimator(request, tmp_path_factory):
    torch.manual_seed(0)
    if request.param == "bilstm_cnn":
        return BiLstmCnn.untrained(tiny.SOURCES + tiny.REFERENCES, 350, 8, 4, 3, 0.5).eval()
    folder = tiny.save_model("encoder", tmp_path_factory.mktemp("encoder"))
    names, int8 = [str(folder), f"{folder}:1"], request.param == "int8"
    estimator = EncoderEstimator.pretrained(names, 32, 100, 20, int8).eval()
    sources = tiny.SOURCES * 2
    features = estimator.featurize(sources, [*tiny.REFERENCES, "7", *sources[1:200]])
    estimator.calibrate(features, Scale(0.5, 0.1))
    for weight in estimator.head.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    return estimator


def test_a_feature_that_no_rated_text_has_cannot_blow_up_a_reward():
    torch.manual_seed(0)
    head, features = Head(4, 2, 32), torch.randn(300, 6).index_fill(1, torch.tensor(0), 0)
    head.calibrate(features, Scale(0, 1))
    torch.nn.init.ones_(head.output.weight)
    assert (head(features.index_fill(1, torch.tensor(0), 1)) - head(features)).abs().max() < 10


def test_without_style_only_the_match_and_surface_features_count(tmp_path):
    folder = tiny.save_model("encoder", tmp_path)
    estimator = EncoderEstimator.pretrained(str(folder), 32, 100, 20)
    head, features = estimator.head, torch.randn(9, len(estimator.head.mean))
    torch.nn.init.ones_(head.linear.weight)
    estimator.ignore_style()
    assert_close(head(features), features[:, : head.scalars].sum(1))


def test_domains_are_told_apart_by_their_words():
    tokenize, random = tiny.gru().source_ids, Random(0)
    news, talks, more_talks = (
        {grammar.sentence().source for _ in range(300)}
        for grammar in (Grammar(name, random) for name in ("news", "talks", "talks"))
    )
    assert separability(talks, more_talks, tokenize) == pytest.approx(0.5, abs=0.1)
    assert separability(talks, tiny.REFERENCES, tokenize) > 0.95
    assert separability(talks, news, tokenize) > 0.6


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


def test_surface_features_by_hand():
    found = surface_features("a 12 {x}", "a 13 {x} a", [0, 5, 6, 7, 1], [0, 5, 8, 7, 5, 1])
    lengths = [math.log(5), *[math.log(6 / 5)] * 2, *[math.log(11 / 9)] * 2]
    assert found == pytest.approx([*lengths, 1 / 4, 0, 0, 3 / 4, 0, 1, 1])


def test_an_encoder_cannot_be_deeper_than_its_model(tmp_path):
    with pytest.raises(UserError, match="only 2 layers, not 3"):
        EncoderEstimator.pretrained(f"{tiny.save_model('encoder', tmp_path)}:3", 32, 100, 20)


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


@pytest.fixture
def mixed():
    """A rating, a preference and a case of damage, whose texts are their own rewards."""
    rows = [
        {"translation": "3", "target": 1.0, "split": "train"},
        {"translation_a": "3", "translation_b": "1", "target": 0.75, "split": "train"},
        {"translation_a": "1", "translation_b": "2", "target": 1.0, "split": "damage"},
        {"translation": "1", "target": 0.0, "split": "valid"},
    ]
    targets = pd.DataFrame(rows).assign(source="x")
    return RatingsDataModule(targets, batch_size=2, seed=0, damage=2, auxiliary=1)


def test_synthetic_items_join_training_batches_only(mixed):
    assert mixed.texts["text"].tolist() == ["1", "2", "3"]
    batch = next(iter(mixed.train_dataloader()))
    assert sorted(batch.texts.tolist()) == [[0, 1]] * 4 + [[2, 0], [2, 2]]
    assert (batch.rated.sum(), batch.damaged.sum()) == (1, 4)
    assert next(iter(mixed.val_dataloader())).texts.tolist() == [[0, 0]]


def test_the_joint_loss_by_hand(mixed):
    module = RewardEstimatorModule(
        torch.nn.Identity(),
        lambda rows: rows + 1.0,
        LossScales(10, 5, 10**6, 1.5, 0.3),
        Optimization(1),
    )
    p = 1 / (1 + math.exp(-5 * (3 - 1) / 10))
    rated = ((3 - 1) / 10) ** 2 - 0.75 * math.log(p) - 0.25 * math.log(1 - p)
    loss = module(next(iter(mixed.train_dataloader())))
    assert loss.item() == pytest.approx(rated / 2 + 1.5 * (0.3 + (2 - 1) / 10))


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
