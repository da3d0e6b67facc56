"""Which items are worth rating next? On the demo's generated text, with simulated raters.

An estimator learns from 100 random pairs. A second one also gets 100 more, out of 2,000, chosen
by each rule. Its figure is how often it orders 2,000 fresh pairs as a perfect rater would.

python -m benchmarks.item_choice SEEDS
"""

import sys
import warnings
from random import Random

import pandas as pd
import torch

from hbfl.data.demo.language import Grammar
from hbfl.data.demo.raters import cardinal_ratings, make_pair, make_raters, pairwise_ratings
from hbfl.data.ratings import RatingsDataModule
from hbfl.feedback.ratings import Ratings, swap_sides, z_scores
from hbfl.feedback.targets import training_targets
from hbfl.feedback.values import PREFERENCES
from hbfl.rewards import BiLstmCnn
from hbfl.rewards.base import LOGITS_PER_UNIT, Scale
from hbfl.rewards.module import RewardEstimatorModule
from hbfl.runs.console import console
from hbfl.runs.tracking import Tracker
from hbfl.sheets.choice import informative_pairs
from hbfl.training.fit import CheckpointSelection, fit
from hbfl.training.quiet import quiet_libraries


def train(pairs, feedback, seed):
    random = Random(seed)
    rate = cardinal_ratings if feedback == "cardinal" else pairwise_ratings
    table = rate(pairs, make_raters(3, 0, random), random)
    if feedback == "cardinal":
        table["value"] = table["rating"]
        table["z_score"] = z_scores(table)
    else:
        table["value"] = table["preference"].map(PREFERENCES)
        table = swap_sides(table, table["translation_a"] > table["translation_b"])
    targets = training_targets(Ratings(feedback, table))
    valid = targets["source"].isin([pair.sentence.source for pair in pairs[:25]])
    targets["split"] = valid.map({True: "valid", False: "train"})
    data = RatingsDataModule(targets, batch_size=20, seed=seed)
    torch.manual_seed(seed)
    estimator = BiLstmCnn.untrained(data.texts.to_numpy().flatten(), 4000, 64, 32, 50, 0.5)
    features = estimator.featurize(*data.texts.to_numpy().T.tolist())
    scale = Scale(0, LOGITS_PER_UNIT)
    if feedback == "cardinal":
        scale = Scale(targets["target"].mean(), targets["target"].std())
    estimator.calibrate(features, scale)
    options = {"unit": scale.unit, "items": len(targets), "lr": 1e-3, "decay": False}
    module = RewardEstimatorModule(estimator, features.__getitem__, **options)
    choice = CheckpointSelection(module.monitor, keep_start=False)
    fit(module, data, {"max_epochs": 10}, Tracker(), choice, title="")
    return estimator.eval()


def margins(estimator, pairs):
    sources = [pair.sentence.source for pair in pairs]
    a, b = (estimator.score(sources, [p.outputs[side].text for p in pairs]) for side in (0, 1))
    return a - b


def by_study_rule(pool, columns):
    rows = [(p.sentence.source, y.text, p.sentence.reference) for p in pool for y in p.outputs]
    outputs = pd.DataFrame(rows, columns=["source", "translation", "reference"])[columns]
    pairs = {pair.sentence.source: pair for pair in pool}
    return [pairs[source] for source in informative_pairs(outputs, "en")["source"]]


def trial(feedback, seed):
    random = Random(seed)
    grammar = Grammar("talks", random)
    sentences = {(s := grammar.sentence()).source: s for _ in range(5000)}
    pairs = [make_pair(sentence, random) for sentence in sentences.values()]
    first, pool, test = pairs[:100], pairs[100:2100], pairs[2100:4100]
    truth = torch.tensor(
        [pair.outputs[0].quality - pair.outputs[1].quality for pair in test]
    ).sign()
    unsure = margins(train(first, feedback, seed), pool).abs().argsort()
    rankings = {
        "random": pool,
        "least sure": [pool[row] for row in unsure],
        "gap to references": by_study_rule(pool, ["source", "translation", "reference"]),
        "outputs differ": by_study_rule(pool, ["source", "translation"]),
    }
    found = {n: margins(train(first + r[:100], feedback, seed), test) for n, r in rankings.items()}
    return {n: float((m.sign() == truth)[truth != 0].float().mean()) for n, m in found.items()}


if __name__ == "__main__":
    quiet_libraries()
    warnings.simplefilter("ignore")
    console.quiet = True
    for feedback in "cardinal", "pairwise":
        table = pd.DataFrame(trial(feedback, seed) for seed in range(int(sys.argv[1])))
        gains = table.sub(table["random"], axis=0)
        summary = {"accuracy": table.mean(), "gain": gains.mean(), "standard error": gains.sem()}
        print(feedback, "(simulated)", pd.DataFrame(summary).round(3), sep="\n", flush=True)
