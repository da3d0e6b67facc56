"""Products in int8, against the floats that they stand for."""

import pytest
import tiny
import torch
from torch import nn
from torch.testing import assert_close

from hbfl.kernels import int8
from hbfl.kernels.elementwise import gelu_tanh, rms_norm
from hbfl.kernels.int8 import Int8Embedding, Int8Linear
from hbfl.kernels.linear import int8_inference, linear, output_logits
from hbfl.rewards import EncoderEstimator


@pytest.mark.parametrize("seed", range(3))
def test_a_product_is_within_its_rounding_error_on_any_path(seed, monkeypatch):
    torch.manual_seed(seed)
    plain = nn.Linear(300, 1500).requires_grad_(False)
    x = torch.randn(2, 7, 300) * torch.logspace(-6, 6, 7)[:, None]
    x[0, 0] = 0
    layer = Int8Linear(plain.weight, plain.bias)
    found, sizes = layer(x), (plain(x) - plain.bias).norm(dim=2)
    assert ((found - plain(x)).norm(dim=2) <= 0.02 * sizes + 1e-6).all()
    assert layer(x[1, 3:4]).equal(found[1, 3:4])
    monkeypatch.setattr(int8, "has_int8", lambda: False)
    assert ((layer(x) - found).norm(dim=2) <= 1e-4 * sizes + 1e-6).all()


def test_the_largest_values_do_not_saturate():
    assert_close(Int8Linear(-torch.ones(32, 256))(torch.ones(5, 256)), torch.full((5, 32), -256.0))


def test_an_embedding_is_within_half_a_level():
    table = torch.randn(3000, 16, generator=torch.Generator().manual_seed(0))
    error = (Int8Embedding(table)(torch.arange(3000)) - table).abs()
    assert (error <= table.abs().amax(1, keepdim=True) / 253).all()


@pytest.mark.skipif(not int8.has_int8(), reason="this CPU has no fast int8")
def test_only_inference_inside_the_context_is_in_int8():
    x, weight = torch.randn(2, 9, 40, generator=torch.Generator().manual_seed(0))
    with int8_inference():
        assert linear(x, weight).equal(Int8Linear(weight)(x))
    assert_close(linear(x, weight), x @ weight.T)


def test_the_largest_logits_are_exact():
    torch.manual_seed(0)
    x, weight, bias = torch.randn(9, 40), torch.randn(3000, 40), torch.randn(3000)
    with int8_inference():
        assert_close(output_logits(x, weight, bias).topk(5), (x @ weight.T + bias).topk(5))


def test_an_int8_estimator_has_the_features_of_a_float_one(tmp_path):
    name, texts = str(tiny.save_model("encoder", tmp_path)), (tiny.SOURCES, tiny.REFERENCES)
    exact, rounded = (
        EncoderEstimator.pretrained(name, 32, 100, 20, flag) for flag in (False, True)
    )
    assert not any(weight.ndim > 1 and len(weight) > 70 for weight in rounded.parameters())
    assert_close(rounded.featurize(*texts), exact.featurize(*texts), atol=0.02, rtol=0)


@torch.no_grad()
def test_elementwise_shortcuts_are_pytorchs_functions():
    x = torch.linspace(-40, 40, 600).view(20, 30)
    assert_close(gelu_tanh(x), nn.functional.gelu(x, approximate="tanh"))
    assert_close(rms_norm(x, x[0], 0.1), nn.functional.rms_norm(x, [30], x[0], 0.1))
