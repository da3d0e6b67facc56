"""Each objective's gradient against hand-worked values or exact enumeration."""

import math
from functools import partial
from itertools import product

import pytest
import torch
from tiny import Bigram, penalties, setup
from torch.testing import assert_close

from hbfl.data.adaptation import BanditLog, Preferences
from hbfl.data.tokens import Tokens
from hbfl.learners.baselines import RunningMean
from hbfl.learners.objectives import (
    best_of_k,
    cpo,
    dpo,
    effective_sample_size,
    grpo,
    mrt,
    opl,
    opl_weights,
    reinforce,
    rloo,
)
from hbfl.learners.off_policy import OffPolicyLearner, PreferenceLearner
from hbfl.learners.on_policy import NBestLearner, OnPolicyLearner
from hbfl.policies.scoring import log_probs
from hbfl.rewards.losses import bradley_terry_loss, mse_loss

pytestmark = pytest.mark.filterwarnings("ignore:You are trying to `self.log")


def gradient(loss, of):
    return torch.autograd.grad(loss, of, retain_graph=True)[0]


def leaf(values):
    return torch.tensor(values, requires_grad=True)


def reward_of(output):
    return 1.0 + sum(map(int, output)) - 0.4 * len(output)


def expected_reward(policy, source, temperature):
    return sum(policy.log_p(source, y, temperature).exp() * reward_of(y) for y in policy.outputs())


def test_opl_by_hand():
    # Per-token probabilities of 0.1 and 0.3 give weights of 1/4 and 3/4, and R = 0.8.
    log_p, lengths = leaf([2 * math.log(0.1), 4 * math.log(0.3)]), torch.tensor([2, 4])
    loss = opl(log_p, lengths, torch.tensor([0.2, 1.0]))
    assert loss.item() == pytest.approx(-0.8)
    # -pbar (r - R) / length
    assert_close(gradient(loss, log_p), torch.tensor([0.25 * 0.6 / 2, -0.75 * 0.2 / 4]))
    assert effective_sample_size(opl_weights(log_p, lengths)).item() == pytest.approx(1.6)


def test_opl_does_not_underflow():
    loss = opl(torch.tensor([-110.0, -120.0, -130.0]), torch.ones(3), torch.tensor([1.0, 0, 0]))
    assert loss.item() == pytest.approx(-0.99995, abs=1e-5)


def test_mrt_by_hand():
    # With alpha = 1/2, probabilities of 0.01 and 0.09 give q = (1/4, 3/4).
    log_p = leaf([[math.log(0.01), math.log(0.09)]])
    loss = mrt(log_p, torch.tensor([[2.0, -2.0]]), alpha=0.5)
    assert loss.item() == pytest.approx(1.0)
    # -alpha q (r - E r)
    assert_close(gradient(loss, log_p), torch.tensor([[-0.375, 0.375]]))


def test_reinforce_sums_over_samples_and_averages_over_sources():
    log_p, advantages = leaf([[-1.0, -2.0], [-3.0, -4.0]]), torch.tensor([[1.0, -1], [0.5, 2]])
    assert_close(gradient(reinforce(log_p, advantages), log_p), -advantages / 2)


@pytest.mark.parametrize("objective", [reinforce, rloo])
@pytest.mark.parametrize(("temperature", "baseline"), [(1.0, 0.0), (0.5, 0.7)])
def test_unbiased_over_all_pairs_of_samples(objective, temperature, baseline):
    policy = Bigram()
    given, rows = policy.source_batch(["1"]), torch.zeros(2, dtype=torch.long)
    mean = torch.zeros_like(policy.table)
    for pair in product(policy.outputs(), repeat=2):
        log_p = log_probs(policy, given, rows, Tokens.pad(pair), temperature)
        loss = objective(log_p[None], torch.tensor([list(map(reward_of, pair))]) - baseline)
        chance = sum(policy.log_p(1, y, temperature) for y in pair).exp().item()
        mean += chance * gradient(loss, policy.table)
    assert_close(mean, -2 * gradient(expected_reward(policy, 1, temperature), policy.table))


def test_mrt_over_all_outputs_is_the_expected_reward():
    policy = Bigram()
    outputs = policy.outputs()
    rows = torch.zeros(len(outputs), dtype=torch.long)
    log_p = log_probs(policy, policy.source_batch(["0"]), rows, Tokens.pad(outputs), 0.5)
    loss = mrt(log_p[None], torch.tensor([list(map(reward_of, outputs))]) - 0.3, alpha=1.0)
    exact = gradient(expected_reward(policy, 0, 0.5), policy.table)
    assert_close(gradient(loss, policy.table), -exact)


def test_a_sampling_step_follows_the_exact_gradient():
    torch.manual_seed(0)
    policy, k = Bigram(), 20_000
    learner = OnPolicyLearner(
        policy,
        setup(reinforce),
        lambda sources, texts: [reward_of(y) * int(x) for x, y in zip(sources, texts, strict=True)],
        penalties(),
        k=k,
        temperature=0.7,
        baseline=True,
    )
    estimate = gradient(learner.training_step(["0", "1"]), policy.table) / k
    exact = gradient(expected_reward(policy, 1, 0.7), policy.table) / 2
    assert exact.abs().max() > 0.1
    assert_close(estimate, -exact, atol=0.01, rtol=0)


def test_an_off_policy_step_is_the_papers_formula():
    policy = Bigram()
    log = BanditLog(
        ["0", "1", "1", "1"], ["10", "221", "0", "0"], torch.tensor([0.1, 0.9, 0.4, 0.6])
    )
    loss = OffPolicyLearner(policy, setup(opl)).training_step(log)
    pairs = zip(log.sources, policy.target_ids(log.translations), strict=True)
    p = torch.stack([(policy.log_p(int(x), y) / len(y)).exp() for x, y in pairs])
    objective = (log.rewards * p / p.sum()).sum()
    assert_close(gradient(loss, policy.table), -gradient(objective, policy.table))


def test_best_of_k_trains_on_each_sources_best_sample():
    log_p, rewards = leaf([[-1.0, -2.0], [-3.0, -4.0]]), torch.tensor([[0.0, 1], [5, 2]])
    assert gradient(best_of_k(log_p, rewards), log_p).tolist() == [[0, -0.5], [-0.5, 0]]


def test_grpo_by_hand():
    # Rewards of 1, 2 and 3 have a standard deviation of 1. Equal ones teach nothing.
    log_p, lengths = leaf([[-1.0, -2, -3], [-1, -1, -1]]), torch.tensor([[2, 3, 4], [1, 1, 1]])
    loss = grpo(log_p, torch.tensor([[1.0, 2, 3], [7, 7, 7]]), lengths)
    expected = torch.tensor([[1 / 2, 0, -1 / 4], [0, 0, 0]]) / 6
    assert_close(gradient(loss, log_p), expected, atol=1e-5, rtol=0)


def test_cpo_by_hand():
    # The best is nine times as likely as the worst, so with beta = 1/2 it wins with 3/4.
    log_p = leaf([[math.log(0.01), -7, math.log(0.09)]])
    loss = cpo(log_p, torch.tensor([[0.0, 1, 2]]), torch.tensor([[3, 3, 4]]), beta=0.5)
    assert loss.item() == pytest.approx(-math.log(0.75) - math.log(0.09) / 4)
    assert_close(gradient(loss, log_p), torch.tensor([[1 / 8, 0, -1 / 8 - 1 / 4]]))


def test_an_n_best_step_is_the_risk_over_the_best_outputs():
    policy, k = Bigram(), 15  # a beam that holds every output
    reward = lambda _, texts: list(map(reward_of, texts))  # noqa: E731
    options = {"k": k, "temperature": 1.0, "baseline": False}
    learner = NBestLearner(policy, setup(partial(mrt, alpha=1.0)), reward, penalties(), **options)
    exact = gradient(expected_reward(policy, 1, 1.0), policy.table)
    assert len(policy.outputs()) == k
    assert_close(gradient(learner.training_step(["1"]), policy.table), -exact)


def test_a_preference_step_is_dpo():
    start, policy = Bigram(0), Bigram(0)
    learner = PreferenceLearner(policy, setup(partial(dpo, beta=0.1)))
    policy.table.data = Bigram(1).table.data
    loss = learner.training_step(Preferences(["1"], ["20"], ["110"], torch.tensor([1.0])))
    won, lost = (policy.log_p(1, y) - start.log_p(1, y).detach() for y in ((2, 0), (1, 1, 0)))
    expected = -(0.1 * (won - lost)).sigmoid().log()
    assert_close(gradient(loss, policy.table), gradient(expected, policy.table))


def test_the_kl_penalty_follows_the_gradient_of_the_exact_divergence():
    torch.manual_seed(0)
    start, policy, k = Bigram(0), Bigram(0), 20_000
    options = {"k": k, "temperature": 1.0, "baseline": True}
    noise = lambda sources, _: torch.randn(len(sources))  # noqa: E731
    learner = OnPolicyLearner(policy, setup(rloo), noise, penalties(kl=2), **options)
    policy.table.data = Bigram(1).table.data
    log_p, log_start = (torch.stack([m.log_p(0, y) for y in m.outputs()]) for m in (policy, start))
    exact = gradient(2 * (log_p.exp() * (log_p - log_start.detach())).sum(), policy.table)
    assert exact.abs().max() > 0.3
    assert_close(gradient(learner.training_step(["0"]), policy.table) / k, exact, atol=0.04, rtol=0)


def test_penalties_by_hand():
    rewards, zero = torch.tensor([[0.0, 2, 4]]), torch.zeros(1, 3)  # a spread of 2
    diagnostics = {
        "unfinished": torch.tensor([[1.0, 0, 0]]),
        "repetition": zero + torch.tensor([0, 0.5, 0]),
    }
    assert torch.equal(penalties()(rewards, diagnostics), rewards)
    assert penalties(degenerate=3)(rewards, diagnostics).tolist() == [[-6, -1, 4]]
    for ratios, order in ([0.6, 0.8, 1.0], 1), ([1.0, 1.2, 1.4], -1), ([0.5, 1.0, 1.5], 0):
        change = (
            penalties(length=9)(rewards, diagnostics | {"length_ratio": torch.tensor([ratios])})
            - rewards
        )
        assert (change.diff().sign() == order).all()


def test_short_validation_output_raises_the_length_aimed_at_within_bounds():
    shaping = penalties(length=9)
    for ratio, aim in (0.9, 1.07), (1.0, 1.07), (math.nan, 1.07), (0.2, 1.15), (3.0, 0.85):
        shaping.update_target(ratio)
        assert shaping.target_ratio == pytest.approx(aim)


def test_without_references_a_reward_counts_only_near_the_start():
    check = setup(None, ["ein Kind sieht die Bank"], []).validation
    texts = "a child sees the bank", "a child sees the bench", "bench bench bench bench bench"
    found = [
        check.scores([text], lambda _, y: [y[0].count("bench")], n) for n, text in enumerate(texts)
    ]
    assert [scores["guarded_reward"] for scores in found] == [0, 1, -math.inf]
    assert found[2]["repetition"] == 0.75 and not any("bleu" in scores for scores in found)


def test_the_baseline_is_the_mean_of_all_rewards_so_far():
    baseline = RunningMean()
    assert baseline(torch.tensor([1.0, 3.0])).item() == 2
    assert baseline(torch.tensor([[5.0, 5.0], [5.0, 5.0]])).item() == 4
    assert baseline.state_dict() == {"mean": 4, "count": 6}


def test_mse_by_hand():
    rewards = leaf([0.5, 0.0])
    loss = mse_loss(rewards, torch.tensor([1.0, 0.1]))
    assert loss.item() == pytest.approx(0.13)
    assert_close(gradient(loss, rewards), torch.tensor([-0.5, -0.1]))


@pytest.mark.parametrize("q", [1.0, 0.75, 0.5, 0.0])
def test_bradley_terry_by_hand(q):
    a = leaf([math.log(3) + 9])  # P[a > b] = 3/4, at any offset
    loss = bradley_terry_loss(a, torch.tensor([9.0]), torch.tensor([q]))
    assert loss.item() == pytest.approx(-q * math.log(0.75) - (1 - q) * math.log(0.25), rel=1e-5)
    assert gradient(loss, a).item() == pytest.approx(0.75 - q, abs=1e-6)
