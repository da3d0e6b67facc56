"""Log-probabilities of chosen tokens, without the copies of all logits that autograd would make."""

from typing import Any

import torch
from torch import Tensor

# Logits that are copied to float32 at a time: what stays in a core's cache, or 64 MB on a GPU.
_BLOCK = {"cpu": 1 << 18, "gpu": 1 << 24}


def chosen_log_probs(logits: Tensor, rows: Tensor, tokens: Tensor, temperature: float) -> Tensor:
    """(logits / temperature).log_softmax(1)[rows, tokens], in float32. It uses `logits` up."""
    result: Tensor = _Chosen.apply(logits, rows, tokens, temperature)
    return result


class _Chosen(torch.autograd.Function):
    """One buffer holds the logits, then the probabilities p, then the gradient (1_y - p) / tau."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, rows: Tensor, tokens: Tensor, tau: float) -> Tensor:
        chosen, normalizers = logits[rows, tokens].float() / tau, []
        size = _BLOCK["cpu" if logits.is_cpu else "gpu"]
        for block in logits.split(max(8, size // logits.shape[1])):
            scaled = block.float() if tau == 1 else block.float() / tau
            p = scaled.softmax(1)
            normalizers.append(scaled.amax(1) - p.amax(1).log())
            block.copy_(p)
        log_p = chosen - torch.cat(normalizers)[rows]
        ctx.save_for_backward(logits, rows, tokens, log_p)
        ctx.tau = tau
        return log_p

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        (p, rows, tokens, log_p), grad = ctx.saved_tensors, grad / ctx.tau
        by_row = grad.new_zeros(len(p)).index_add_(0, rows, grad)
        places, same = (rows * p.shape[1] + tokens).unique(return_inverse=True)
        by_place = grad.new_zeros(len(places)).index_add_(0, same, grad)
        gradient = p.detach().mul_(-by_row[:, None].to(p.dtype))
        # From float32 values, as 1 - p is lost in bf16 where p is near 1.
        gradient[rows, tokens] = (by_place[same] - by_row[rows] * log_p.exp()).to(p.dtype)
        return gradient, None, None, None
