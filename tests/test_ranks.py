"""Two CPU processes under DDP do what one does on the joined batch."""

import pandas as pd
import pytest
import tiny
import torch
from torch.testing import assert_close

from hbfl.data.adaptation import AdaptationDataModule, BanditLog
from hbfl.data.batching import ResumableDataModule, ShuffledBatches, loader
from hbfl.data.pretraining import Pairs
from hbfl.data.ratings import RatingsDataModule
from hbfl.learners.objectives import opl, reinforce
from hbfl.learners.off_policy import OffPolicyLearner
from hbfl.learners.on_policy import OnPolicyLearner
from hbfl.policies.module import Seq2SeqModule
from hbfl.rewards import BiLstmCnn
from hbfl.rewards.module import LossScales, RewardEstimatorModule
from hbfl.runs.run import read_results
from hbfl.runs.tracking import Tracker
from hbfl.training.fit import CheckpointSelection, fit
from hbfl.training.optimization import Optimization

SOURCES, REFERENCES = tiny.SOURCES[:5], tiny.REFERENCES[:5]  # which two ranks share unevenly


class FixedSamples(OnPolicyLearner):
    """A source's samples depend on neither the rank nor the rest of the batch."""

    def _rollout(self, sources):
        found = []
        for source in sources:
            torch.manual_seed(SOURCES.index(source))
            found.append(super()._rollout([source]))
        return {name: torch.cat([part[name] for part in found]) for name in found[0]}


def adaptation(kind, train, objective, *arguments, **options):
    policy, setup = tiny.gru(), tiny.setup(objective, SOURCES, REFERENCES)
    data = AdaptationDataModule(
        train, SOURCES, policy.source_ids, batch_size=5, max_tokens=99, seed=0
    )
    return kind(policy, setup, *arguments, **options), data


def off_policy():
    return adaptation(OffPolicyLearner, BanditLog(SOURCES, REFERENCES, torch.arange(5.0)), opl)


def on_policy():
    def reward(sources, texts):
        return [
            len(text) / 500 + len(source) / 100 for source, text in zip(sources, texts, strict=True)
        ]

    options = {
        "k": 3,
        "temperature": 1.0,
        "baseline": True,
        "penalties": tiny.penalties(kl=0.1, length=1, degenerate=1),
    }
    return adaptation(FixedSamples, SOURCES, reinforce, reward, **options)


class Parallel(ResumableDataModule):
    def __init__(self, pairs):
        super().__init__()
        self.pairs, self.batches = pairs, ShuffledBatches(range(2), [1, 1], 1, seed=0)

    def train_dataloader(self):
        return loader(self.batches, lambda rows: self.pairs[rows[0]])

    val_dataloader = train_dataloader


def supervised():
    """Its second batch has one row, which leaves a rank idle."""
    module = Seq2SeqModule(policy := tiny.gru(), Optimization(1))
    policy.dropout.p = 0
    pairs = [
        Pairs(policy.source_batch(SOURCES[:n]), policy.target_batch(REFERENCES[:n])) for n in (5, 1)
    ]
    return module, Parallel(pairs)


def estimator():
    torch.manual_seed(0)
    model = BiLstmCnn.untrained(tiny.SOURCES + tiny.REFERENCES, 350, 8, 4, 2, 0.0)
    rows = pd.DataFrame({"source": SOURCES, "translation": REFERENCES, "target": range(5)})
    splits = pd.concat([rows.assign(split=name) for name in ("train", "valid")])
    data = RatingsDataModule(splits, batch_size=5, seed=0)
    features = model.featurize(data.texts["source"].tolist(), data.texts["text"].tolist())
    module = RewardEstimatorModule(
        model, features.__getitem__, LossScales(1, 5, 5), Optimization(1)
    )
    return module, data


class Scores(Tracker):
    def __init__(self):
        self.values = []

    def log(self, metrics, step):
        self.values += [value for _, value in sorted(metrics.items())]


def gradients(build, devices):
    """The sum of two steps' gradients, and all that was logged."""
    (module, data), scores = build(), Scores()
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    before = torch.nn.utils.parameters_to_vector(weights).detach()
    module.configure_optimizers = lambda: torch.optim.SGD(weights, lr=0.1)
    options = {"max_steps": 2, "log_every_n_steps": 1, "accelerator": "cpu", "devices": devices}
    fit(module, data, options, scores, CheckpointSelection(keep_best=False), title="")
    return (before - torch.nn.utils.parameters_to_vector(weights)) / 0.1, scores.values


@pytest.mark.slow
@pytest.mark.parametrize(
    "build",
    [
        on_policy,
        supervised,
        *(pytest.param(b, marks=pytest.mark.long) for b in (off_policy, estimator)),
    ],
)
def test_two_processes_give_the_gradient_of_one(build):
    (one, logged), (two, logged_too) = gradients(build, 1), gradients(build, 2)
    assert one.abs().max() > 1e-3
    assert_close(two, one, atol=1e-5, rtol=1e-4)
    assert logged_too == pytest.approx(logged, rel=1e-4, abs=1e-5)


def test_the_command_runs_on_two_devices_and_writes_once(hbfl, own_files, tmp_path):
    job = [*own_files, "trainer.devices=2", "trainer.accelerator=cpu", "data.batch_size=3"]
    job += ["policy.max_length_ratio=2"]  # or no rated text is short enough to imitate
    job += ["imitation.enabled=true", "imitation.trainer.max_steps=2"]
    run = hbfl("train", "-m", *job, "reward=shuffled", cwd=tmp_path)  # other ranks start no sweep
    assert read_results(run.folder / "0")["steps"] == 2 and run.stderr.count("Adapting") == 1
    assert read_results(run.folder / "0")["imitation/steps"] == 2
    assert not pd.read_csv(run.folder / "0/metrics.csv").duplicated(["step", "name"]).any()
    assert len((run.folder / "0/test.hyp").read_text().splitlines()) == 8
