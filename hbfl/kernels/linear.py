"""Linear layers at the CPU's full speed, in the precision that they would have had anyway.

PyTorch sends float32 products to MKL, which leaves AMD's AVX-512 unused. Its other library, oneDNN,
does not, and on any CPU it is faster for few rows, given weights packed into its own layout.
Its operators are private, so they are tried once, and `F.linear` serves wherever they fail.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, reduce
from typing import Any, cast

import torch
from torch import Tensor, nn

from hbfl.kernels.int8 import Int8Linear, has_int8
from hbfl.kernels.topk import topk

_EXACT = 16  # logits per row
_WIDENED = 1024  # rows of a bf16 weight that are in float32 at a time
_TINY = 32  # inputs: oneDNN would take longer to compile such a product than to run it
_packed: ContextVar[dict[object, Any] | None] = ContextVar("packed", default=None)
_int8: ContextVar[bool] = ContextVar("int8", default=False)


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


@contextmanager
def int8_inference() -> Iterator[None]:
    """`inference` with all products in int8, on a CPU where that is faster."""
    token = _int8.set(has_int8())
    try:
        with inference():
            yield
    finally:
        _int8.reset(token)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, with its autocasting."""
    if weight.dtype == torch.bfloat16 and not weight.requires_grad:
        frozen: Tensor = _FrozenLinear.apply(x, weight)
        return frozen if bias is None else frozen + bias
    if _packed.get() is not None and not torch.is_grad_enabled():
        return _inference_linear(x, [weight], bias)
    if compute_dtype(weight) == torch.float32 and _outruns_mkl(weight) and x.numel():
        rows = x.reshape(-1, x.shape[-1])
        result: Tensor = _OnednnLinear.apply(rows, _dense(weight), bias)
        return result if x.ndim == 2 else result.view(*x.shape[:-1], -1)
    return nn.functional.linear(x, weight, bias)


def output_logits(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear` on [n, D]. int8 blurs these logits most, so the largest are recomputed exactly."""
    logits = linear(x, weight, bias)
    if not (_int8.get() and x.is_cpu and weight.dtype == x.dtype):
        return logits
    _, best = topk(logits, _EXACT)
    exact = x[:, None] @ nn.functional.embedding(best, weight).mT
    return logits.scatter_(1, best, exact[:, 0] + bias[best])


def joint_linear(x: Tensor, *layers: Any) -> Tensor:
    """The outputs of several layers side by side. For inference, they take one product."""
    bases = [getattr(layer, "base_layer", layer) for layer in layers]  # inside an adapter
    plain = all(type(base) is Linear and base.weight.dtype == torch.float32 for base in bases)
    if _packed.get() is None or torch.is_grad_enabled() or not plain:
        return torch.cat([layer(x) for layer in layers], dim=-1) if layers[1:] else layers[0](x)
    bias = None if bases[0].bias is None else torch.cat([base.bias for base in bases])
    adapters = [layer for layer in layers if hasattr(layer, "base_layer")]
    return _inference_linear(x, [base.weight for base in bases], bias, adapters)


def _inference_linear(
    x: Tensor, weights: list[Tensor], bias: Tensor | None, adapters: Sequence[Any] = ()
) -> Tensor:
    """LoRA `adapters`, one for each weight or none, are merged into the packed copy."""
    store = cast(dict[object, Any], _packed.get())
    dtype = torch.int8 if _int8.get() and x.is_cpu else compute_dtype(weights[0])
    key = (dtype, *map(id, adapters), *((w.data_ptr(), w.shape) for w in weights))
    if key not in store:
        if adapters:
            weights = [a.base_layer.weight + a.get_delta_weight("default") for a in adapters]
        weight = torch.cat(weights) if weights[1:] else weights[0]
        store[key] = Int8Linear(weight) if dtype == torch.int8 else pack(weight, dtype)
    if isinstance(packed := store[key], Int8Linear):
        return packed.product(x, bias)
    return packed_linear(x, packed, bias)


def compute_dtype(weight: Tensor) -> torch.dtype:
    device = weight.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype


def pack(weight: Tensor, dtype: torch.dtype) -> Tensor:
    """A weight in the form that `packed_linear` is fastest with. It has no gradient."""
    weight = weight.detach().to(dtype)
    return _reorder(weight) if _suits_onednn(weight) and weight.shape[1] > _TINY else weight


def packed_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.is_mkldnn:
        return _onednn_linear(x.to(weight.dtype), weight, bias)
    return nn.functional.linear(x.to(weight.dtype), weight, bias)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def accelerate(model: nn.Module) -> None:
    """Replace a model's linear layers with `Linear`, on the same parameters."""
    for name, module in list(model.named_modules()):
        if type(module) is nn.Linear:
            fast = Linear(module.in_features, module.out_features, device="meta")
            fast.weight, fast.bias = module.weight, module.bias
            model.set_submodule(name, fast.train(module.training))


@cache
def cpu_has(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))


def weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """A weight's gradient grad.T @ x, for [n, outputs] and [n, inputs]."""
    if x.dtype != torch.float32 or not _outruns_mkl(x):
        return grad.T @ x
    # oneDNN copies its first factor if that is transposed, so the smaller copy is chosen.
    if grad.numel() > x.numel() + grad.shape[1] * x.shape[1]:
        return _onednn_linear(x.T, _dense(grad.T)).T
    return _onednn_linear(grad.T, _dense(x.T))


def _outruns_mkl(weight: Tensor) -> bool:
    return _suits_onednn(weight) and cpu_has("avx512_f")


def _suits_onednn(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype in _onednn_dtypes()


@cache
def _onednn_dtypes() -> list[torch.dtype]:
    working = []
    for dtype in [torch.float32, torch.bfloat16] if cpu_has("avx2") else []:
        with suppress(Exception), torch.autocast("cpu", enabled=False):
            x = torch.eye(2, dtype=dtype)
            supported = dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
            if supported and _onednn_linear(x, _reorder(x)).equal(x):
                working.append(dtype)
    return working


def _reorder(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 64)
    return packed


def _dense(weight: Tensor) -> Tensor:
    """oneDNN is a hundred times slower on a matrix with gaps, such as a slice of columns."""
    return weight if weight.T.is_contiguous() else weight.contiguous()


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return result


class _FrozenLinear(torch.autograd.Function):
    """For a weight that is in bf16 to save memory, and so is never packed or kept widened."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        mixed = torch.is_autocast_enabled(device := x.device.type)
        ctx.dtype = torch.get_autocast_dtype(device) if mixed else torch.float32
        ctx.save_for_backward(weight)
        blocks = weight.split(len(weight) if ctx.dtype == weight.dtype else _WIDENED)
        products = [nn.functional.linear(x.to(ctx.dtype), part.to(ctx.dtype)) for part in blocks]
        return torch.cat(products, dim=-1) if products[1:] else products[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (weight,) = ctx.saved_tensors
        size = len(weight) if ctx.dtype == weight.dtype else _WIDENED
        pairs = zip(grad.split(size, dim=-1), weight.split(size), strict=True)
        return reduce(torch.add, (g @ part.to(ctx.dtype) for g, part in pairs)), None


class _OnednnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (for_x, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            _onednn_linear(grad, weight.T) if for_x else None,
            weight_gradient(grad, x) if for_weight else None,
            grad.sum(0) if for_bias else None,
        )
