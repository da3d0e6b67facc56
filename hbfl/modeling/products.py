"""Matrix products at the CPU's full speed, in the precision that they would have had anyway.

PyTorch sends float32 products to MKL, which runs at half speed on AMD. Its other library, oneDNN,
does not, and is faster still on weights that were packed into its own layout beforehand.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

_packed: ContextVar[dict[tuple[Tensor, torch.dtype], Tensor] | None] = ContextVar(
    "packed", default=None
)


@contextmanager
def inference() -> Iterator[None]:
    """No gradients, and no weight may change inside: each is cast and packed once."""
    outer = _packed.get()
    token = _packed.set({} if outer is None else outer)
    try:
        with torch.no_grad():
            yield
    finally:
        _packed.reset(token)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, with its autocasting."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
    if x.is_cpu and x.numel() and _has_onednn(dtype):
        if (packed := _packed.get()) is not None and not torch.is_grad_enabled():
            if (key := (weight, dtype)) not in packed:
                packed[key] = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), 64)
            return _product(x.to(dtype), packed[key], bias)
        if dtype == torch.float32:
            result: Tensor = _Product.apply(x, weight, bias)  # type: ignore[no-untyped-call]
            return result
    return nn.functional.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def accelerate(model: nn.Module) -> None:
    """Have a library's model use `linear`."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear


@cache
def _has_onednn(dtype: torch.dtype) -> bool:
    if not (torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")):
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return result


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (for_x, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        rows = grad.reshape(-1, grad.shape[-1])
        return (
            _product(grad, weight.T) if for_x else None,
            _product(rows.T, x.reshape(len(rows), -1).T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )
