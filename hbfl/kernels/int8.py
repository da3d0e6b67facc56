"""Matrix products in 8-bit integers, with one scale for each row of either factor.

oneDNN's operators for them are private, so they are tried once. Where they fail, as on a GPU, the
same rounded numbers are multiplied as floats.
"""

from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn

# Without VNNI, sums of two products saturate at 16 bits, which leaves seven bits for the weights.
_WEIGHT_LEVELS, _LEVELS = 63, 127
_BLOCK = 1024  # rows quantised at a time, so that a large table is never copied whole


def _unsigned(x: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """q and the scales [n, 1] for which x = (q - 128) * scales, but for rounding."""
    scales = x.abs().amax(1, keepdim=True).clamp_(min=1e-20).div_(levels)
    return (x / scales).add_(128.5).int().byte(), scales  # by way of int32 it is twice as fast


def _signed(x: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    blocks = [_unsigned(block.float(), levels) for block in x.detach().split(_BLOCK)]
    values, scales = map(torch.cat, zip(*blocks, strict=True))
    return values.sub_(128).view(torch.int8), scales


class _Int8Weight(nn.Module):
    values: Tensor
    scales: Tensor
    levels: int

    def __init__(self, weight: Tensor) -> None:
        """A `weight` on the meta device makes room for stored values."""
        super().__init__()
        if weight.is_meta:
            values, scales = (
                torch.empty(weight.shape, dtype=torch.int8),
                torch.empty(len(weight), 1),
            )
        else:
            values, scales = _signed(weight, self.levels)
        self.register_buffer("values", values)
        self.register_buffer("scales", scales)

    @property
    def weight(self) -> Tensor:
        return self.values * self.scales


class Int8Embedding(_Int8Weight):
    levels = _LEVELS

    def forward(self, ids: Tensor) -> Tensor:
        return self.values[ids] * self.scales[ids]


class Int8Linear(_Int8Weight):
    """A frozen linear layer. A row's result does not depend on the other rows."""

    levels = _WEIGHT_LEVELS

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__(weight)
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        return self.product(x, self.bias)

    def product(self, x: Tensor, bias: Tensor | None) -> Tensor:
        rows, scales = _unsigned(x.reshape(-1, x.shape[-1]).float(), _LEVELS)
        if x.is_cpu and has_int8():
            y = self._onednn(rows)
        else:
            y = nn.functional.linear(rows - 128.0, self.weight).float()
        y = y.mul_(scales) if bias is None else torch.addcmul(bias, y, scales, out=y)
        return y.view(*x.shape[:-1], -1)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    @cached_property
    def _packed(self) -> tuple[Tensor, ...]:
        """The weights in oneDNN's layout, their scales and zero points, and what the 128 adds."""
        scales, packed = self.scales.flatten(), torch.ops.onednn.qlinear_prepack(self.values, None)
        sums = torch.cat([block.sum(1, dtype=torch.int32) for block in self.values.split(_BLOCK)])
        return packed, scales, torch.zeros_like(scales, dtype=torch.long), -128 * sums * scales

    def _onednn(self, rows: Tensor) -> Tensor:
        product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            rows, 1.0, 0, *self._packed, 1.0, 0, torch.float32, "none", [], ""
        )
        return product


@cache
def has_int8() -> bool:
    """Whether this CPU multiplies integers fast, and rightly at the largest values."""
    with suppress(Exception):
        rows = torch.full((2, 64), 255, dtype=torch.uint8)
        product = Int8Linear(torch.ones(16, 64))._onednn(rows)
        return bool(torch.cpu.get_capabilities()["avx2"] and (product - 127 * 64).abs().max() < 0.1)
    return False


def quantize(model: Any, stored: bool = False) -> None:
    """Put a Hugging Face model's linear layers and token embeddings in int8.

    With `stored`, their weights are left for `load_state_dict` to fill in.
    """
    table = model.get_input_embeddings()
    modules: dict[str, Any] = dict(model.named_modules())
    for name, module in modules.items():
        if type(module) is (nn.Embedding if module is table else nn.Linear):
            weight = module.weight.to("meta") if stored else module.weight
            bias = getattr(module, "bias", None)
            layer = Int8Embedding(weight) if module is table else Int8Linear(weight, bias)
            model.set_submodule(name, layer)
