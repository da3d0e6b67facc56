"""Speed never changes the answer: each fast path against a plain one."""

from collections import Counter

import pytest
import tiny
import torch
from scipy import stats
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from hbfl.data.tokens import Tokens
from hbfl.kernels import linear as kernel
from hbfl.kernels import recompute, transformer
from hbfl.kernels.linear import inference, linear
from hbfl.kernels.softmax import chosen_log_probs
from hbfl.kernels.topk import topk
from hbfl.kernels.transformer.tree import prefix_tree
from hbfl.models.subwords import BOS
from hbfl.policies import HfPolicy, sampling, search, translate
from hbfl.policies.sampling import sample
from hbfl.policies.scoring import log_probs

SOURCES = [*tiny.SOURCES[:3], "Kind."]
ROWS = torch.tensor([0, 0, 0, 0, 1, 3, 3, 2])
TARGETS = [
    "The child sees.",
    "The child",
    "The child sees.",
    "The bench.",
    "The child",
    "",
    "A",
    "It",
]


@pytest.fixture(scope="module", params=["flan", *tiny.FAMILIES])
def policy(request, tmp_path_factory):
    folder = tiny.save_model(request.param, tmp_path_factory.mktemp(request.param))
    return HfPolicy.pretrained(str(folder), "de", "en")


def with_gradient(values, module):
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    scale = torch.linspace(-1, 2, len(values))
    return values, torch.autograd.grad(values, weights, scale, materialize_grads=True)


def scored(policy, **options):
    source, target = policy.source_batch(SOURCES), policy.target_batch(TARGETS)
    return with_gradient(log_probs(policy, source, ROWS, target, 0.7, **options), policy)


def test_packed_layers_give_the_librarys_gradient_and_search(policy, monkeypatch):
    def answers():
        return scored(policy), [translate(policy, SOURCES, w, n_best=w) for w in (1, 3)]

    packed = answers()
    monkeypatch.setattr(transformer, "FAMILIES", {})
    plain = answers()
    assert_close(packed[0], plain[0], atol=5e-4, rtol=1e-3)
    assert packed[1] == plain[1]


@pytest.mark.parametrize("limit", [5, 60])
def test_splitting_a_batch_leaves_the_gradient(policy, monkeypatch, limit):
    whole = scored(policy)
    monkeypatch.setitem(recompute.MICRO_BATCH_TOKENS, "cpu", limit)
    assert_close(scored(policy), whole, atol=5e-4, rtol=1e-3)
    assert_close(scored(policy, known=whole[0].detach()), whole, atol=5e-4, rtol=1e-3)


def test_a_tree_has_each_prefix_once():
    sequences = Tokens.pad([[5, 6], [5, 6, 7], [5, 8, 7], [5, 8]])
    tree = prefix_tree(sequences, torch.tensor([0, 0, 0, 1]), 2)
    assert tree.ids.tolist() == [5, 6, 7, 8, 7, 5, 8]
    assert tree.nodes[sequences.mask].tolist() == [0, 1, 0, 1, 2, 0, 3, 4, 5, 6]
    assert tree.ancestors[0, 4].tolist() == [True, False, False, True, True]


def plain_gru(policy, source, target):
    """One sentence, on PyTorch's own GRU modules."""
    embed = policy.embedding.weight * policy.embedding.embedding_dim**0.5
    states, attention = policy.encoder(embed[source])[0], policy.attention
    context, total = states.mean(0), 0
    hidden = policy.bridge(context).tanh()
    for previous, token in zip([BOS, *target], target, strict=False):
        hidden = policy.cell(torch.cat([embed[previous], context]), hidden)
        energy = attention.energy((attention.key(states) + attention.query(hidden)).tanh())
        context = energy[:, 0].softmax(0) @ states
        features = policy.readout(torch.cat([hidden, context])).tanh()
        logits = policy.embedding.weight @ features + policy.output_bias
        total = total + (logits / 0.7).log_softmax(0)[token]
    return total


def test_the_gru_gives_the_gradient_of_a_plain_one():
    policy = tiny.gru()
    pairs = zip(
        policy.source_ids([SOURCES[r] for r in ROWS]), policy.target_ids(TARGETS), strict=True
    )
    plain = torch.stack([plain_gru(policy, *pair) for pair in pairs])
    assert_close(scored(policy), with_gradient(plain, policy), atol=1e-4, rtol=1e-3)


def test_linear_is_that_of_pytorch(monkeypatch):
    monkeypatch.setattr(kernel, "_outruns_mkl", kernel._suits_onednn)  # on any CPU
    torch.manual_seed(0)
    layer, x = nn.Linear(70, 33), torch.randn(2, 9, 70, requires_grad=True)
    inputs = x, *layer.parameters()
    ours, theirs = linear(*inputs), layer(x)
    assert_close(
        *(torch.autograd.grad(y.square().sum(), inputs) for y in (ours, theirs)),
        atol=1e-4,
        rtol=1e-4,
    )
    for _ in range(2):  # what was packed must not outlive an update
        with inference():
            assert_close(linear(*inputs), layer(x))
        nn.init.normal_(layer.weight, std=0.1)


@pytest.mark.parametrize("size", [3, 64, 700, 5001])
def test_topk_is_that_of_pytorch(size):
    values = torch.randn(40, size, generator=torch.Generator().manual_seed(size))
    values[0, -1] = 9
    assert_close(topk(values, 4), tuple(values.topk(min(4, size))))


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    def check_every(steps):
        for module in sampling, search:
            monkeypatch.setattr(module, "steps_between_checks", lambda _: steps)

    return check_every


def test_rare_checks_leave_the_search(policy, as_on_a_gpu):
    eager = [translate(policy, SOURCES, width, n_best=width) for width in (1, 3)]
    as_on_a_gpu(8)
    assert [translate(policy, SOURCES, width, n_best=width) for width in (1, 3)] == eager


def test_rare_checks_leave_the_samples_distribution(as_on_a_gpu):
    as_on_a_gpu(3)
    torch.manual_seed(0)
    policy, n = tiny.Bigram(), 3000
    policy.max_length = 4
    samples = sample(policy, policy.source_batch(["1"] * n), 4, 2.0)
    drawn = Counter(map(tuple, samples.tokens.unpad()))
    p = torch.stack([policy.log_p(1, y, 2.0) for y in policy.outputs()]).detach().double().exp()
    assert stats.chisquare([drawn[y] for y in policy.outputs()], 4 * n * p / p.sum()).pvalue > 0.01
    assert_close(samples.log_probs[0], policy.log_p(1, samples.tokens.unpad()[0], 2.0).detach())


class Waits(TorchDispatchMode):
    """Counts the operations whose result, or its shape, the host would have to wait for."""

    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.__name__.partition(".")[0]
        masked = name.startswith("index") and isinstance(args[1], list | tuple)
        masked = masked and any(i is not None and i.dtype == torch.bool for i in args[1])
        named = name in ("_local_scalar_dense", "nonzero", "equal") or "unique" in name
        self.count += masked or named
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("family", ["gru", "t5", "marian"])
def test_between_checks_the_host_never_waits(family, as_on_a_gpu, tmp_path):
    policy = tiny.gru()
    if family != "gru":
        policy = HfPolicy.pretrained(str(tiny.save_model(family, tmp_path)), "de", "en")
    as_on_a_gpu(1000)
    counts = []
    for ratio in 0.01, 2:
        with Waits() as waits:
            sample(policy, policy.source_batch(SOURCES), 3, 1.0, ratio)
            search.beam_search(policy, policy.source_batch(SOURCES), 3, ratio)
        counts.append(waits.count)
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("temperature", [1.0, 0.3])
def test_chosen_log_probs_are_those_of_log_softmax(temperature):
    logits = (
        torch.randn(20, 40_000, generator=torch.Generator().manual_seed(0)).mul(9).requires_grad_()
    )
    rows, tokens = torch.tensor([0, 0, 0, 7, 19]), torch.tensor([3, 3, 4, logits[7].argmax(), 9])
    ours = chosen_log_probs(logits.clone(), rows, tokens, temperature)
    plain = (logits / temperature).log_softmax(1)[rows, tokens]
    assert_close(
        *((y, torch.autograd.grad(y, logits, torch.arange(5.0))) for y in (ours, plain)),
        atol=1e-4,
        rtol=1e-4,
    )
