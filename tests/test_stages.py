"""Stages are functions from references to a reference, and chain in any order."""

import copy

import pytest
import torch
from test_config import settings
from torch.testing import assert_close

from hbfl.learners import on_policy
from hbfl.pipeline import synthetic
from hbfl.pipeline.adapt import adapt
from hbfl.pipeline.estimator import fit_estimator
from hbfl.pipeline.imitation import imitate
from hbfl.pipeline.job import Job
from hbfl.pipeline.pretrain import starting_policy
from hbfl.runs.run import Run
from hbfl.runs.tracking import Tracker


@pytest.fixture
def job(own_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*overrides):
        short = ["learner.trainer.max_steps=2", "learner.lr=1e-2", "learner.max_tokens=200"]
        words = [*own_files, *short, "learner=rloo", "cache_dir=cache", *overrides]
        return Job(settings(*words), Run(tmp_path / "run", Tracker()))

    return make


def weights(model):
    return copy.deepcopy(model.state_dict())


def differ(one, other):
    return any(not torch.equal(one[name], other[name]) for name in one)


def spy(monkeypatch, module, name):
    """The weights of the policy in each call of a function."""
    seen, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda p, *a: seen.append(weights(p)) or function(p, *a))
    return seen


def test_rounds_chain_and_change_no_input(job, monkeypatch):
    sampled = spy(monkeypatch, on_policy, "sample")
    negatives = spy(monkeypatch, synthetic, "sample_texts")
    sft, rl = job("learner=supervised", "data.adapt.train=dev"), job()
    chain = [starting_policy(sft)]
    chain.append(policy := adapt(sft, chain[0]))
    for _ in range(2):
        chain.append(estimator := fit_estimator(rl, policy))
        chain.append(policy := adapt(rl, policy, estimator))
    assert len({ref.key for ref in chain}) == 6 and not sampled

    made = [weights(ref.view) for ref in chain]  # each before any later stage has run
    start, tuned, first_estimator, first, second_estimator, second = made
    assert differ(start, tuned) and differ(tuned, first) and differ(first, second)
    assert differ(first_estimator, second_estimator)
    assert_close(negatives, [tuned, first], atol=0, rtol=0)
    assert len(sampled) == 4
    assert_close(sampled[::2], [tuned, first], atol=0, rtol=0)
    assert_close([weights(ref.view) for ref in chain], made, atol=0, rtol=0)
    assert_close([weights(ref.load()) for ref in chain], made, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("override", "changed"),
    [
        ("learner.temperature=1", {"adapt"}),
        ("safeguards.length_control.gain=0.1", {"adapt"}),
        ("imitation.slowdown=3", {"adapt"}),
        ("imitation.averaging=0.5", {"imitation", "adapt"}),
        ("optimizer@imitation.optimizer=adamw", {"imitation", "adapt"}),
        ("estimator.damage.margin=1", {"estimator", "adapt"}),
        ("estimator.model.prior=1", {"estimator", "adapt"}),
        ("trainer.accelerator=cpu", set()),
    ],
)
def test_a_setting_changes_the_keys_of_the_stages_that_it_reaches(job, override, changed):
    def keys(job):
        start = starting_policy(job)
        estimator, warm = fit_estimator(job, start), imitate(job, start)
        refs = {"estimator": estimator, "imitation": warm, "adapt": adapt(job, warm, estimator)}
        return {(name, ref.key) for name, ref in refs.items()}

    assert {name for name, _ in keys(job(override)) - keys(job())} == changed


def test_the_last_stage_takes_the_chosen_optimizer_and_schedule(job, monkeypatch):
    rates, step = [], torch.optim.SGD.step
    monkeypatch.setattr(
        torch.optim.SGD,
        "step",
        lambda self, closure: rates.append(self.param_groups[0]["lr"]) or step(self, closure),
    )
    sgd = job(
        "reward=constant", "optimizer=adam", "optimizer._target_=torch.optim.SGD", "schedule=linear"
    )
    adapt(sgd, starting_policy(sgd)).results()
    assert not rates
    adapt(sgd, starting_policy(sgd), last=True).results()
    assert rates == pytest.approx([1e-2, 5e-3])
