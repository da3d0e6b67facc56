"""On a GPU, policies give what they give on the CPU."""

import pytest
import tiny
import torch
from torch.testing import assert_close

from hbfl.policies import HfPolicy, translate
from hbfl.policies.sampling import sample
from hbfl.policies.scoring import log_probs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
SOURCES = [*tiny.SOURCES[:3], "Kind."]


@pytest.fixture(params=["gru", "flan", *tiny.FAMILIES, *tiny.CAUSAL])
def policy(request, tmp_path):
    if request.param == "gru":
        policy = tiny.gru()
        policy.disable_dropout()
        return policy
    save = tiny.save_causal if request.param in tiny.CAUSAL else tiny.save_model
    return HfPolicy.pretrained(str(save(request.param, tmp_path)), "de", "en")


def answers(policy):
    source, target = policy.source_batch(SOURCES), policy.target_batch(tiny.REFERENCES[:6])
    rows = torch.tensor([0, 0, 1, 2, 3, 3], device=policy.device)
    log_p = log_probs(policy, source, rows, target, 0.7)
    weights = [weight for weight in policy.parameters() if weight.requires_grad]
    return log_p, torch.autograd.grad(log_p.sum(), weights, materialize_grads=True)


def test_gradients_and_search_are_those_of_the_cpu(policy, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    expected, texts = answers(policy), [translate(policy, SOURCES, w).texts for w in (1, 3)]
    assert_close(answers(policy.cuda()), expected, atol=5e-3, rtol=5e-3, check_device=False)
    assert [translate(policy, SOURCES, width).texts for width in (1, 3)] == texts


@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-3), (torch.bfloat16, 0.05)])
def test_samples_have_the_probability_that_scoring_gives(policy, dtype, tolerance):
    torch.manual_seed(0)
    source, rows = policy.cuda().source_batch(SOURCES), torch.arange(12, device="cuda") // 3
    with torch.autocast("cuda", torch.bfloat16, enabled=bool(dtype)):
        tokens, known = sample(policy, source, 3, 0.7)
        scored = log_probs(policy, source, rows, tokens, 0.7)
    assert_close(known / tokens.lengths, scored / tokens.lengths, atol=tolerance, rtol=tolerance)
