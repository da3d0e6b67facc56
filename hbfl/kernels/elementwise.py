"""Two operations that PyTorch runs slowly on a CPU, in fewer passes where no gradient is needed."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_SLOPE = 2 * math.sqrt(2 / math.pi)


def gelu_tanh(x: Tensor) -> Tensor:
    """GELU's tanh approximation, by (1 + tanh z) / 2 = sigmoid 2z."""
    if _general(x):
        return functional.gelu(x, approximate="tanh")
    inner = torch.addcmul(x.new_tensor(_SLOPE), x, x, value=0.044715 * _SLOPE)
    return inner.mul_(x).sigmoid_().mul_(x)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    if _general(x):
        return functional.rms_norm(x, x.shape[-1:], weight, eps)
    norms = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
    scales = torch.addcmul(x.new_tensor(eps), norms, norms, value=1 / x.shape[-1]).rsqrt_()
    return (x * scales).mul_(weight)


def _general(x: Tensor) -> bool:
    return torch.is_grad_enabled() or not x.is_cpu or x.dtype != torch.float32
