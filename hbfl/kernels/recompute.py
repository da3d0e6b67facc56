"""Activation checkpointing over micro-batches, for results that are known already."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MICRO_BATCH_TOKENS = {"cpu": 1000, "cuda": 12_000}


def micro_batches(sizes: Tensor, limit: int) -> tuple[Tensor, ...]:
    """Runs of rows of about equal size, as few as the limit allows."""
    ends = sizes.cumsum(0)
    size = ends[-1] / (ends[-1] / limit).ceil()
    counts = ((ends - sizes / 2) // size).unique_consecutive(return_counts=True)[1]
    return torch.split(torch.arange(len(sizes), device=sizes.device), counts.tolist())


class Recompute(torch.autograd.Function):
    """Returns `known`, and builds the graph of `compute` only in the backward pass."""

    @staticmethod
    def forward(ctx: Any, known: Tensor, compute: Callable[[], Tensor], *weights: Tensor) -> Tensor:
        device = known.device.type
        mixed = torch.get_autocast_dtype(device), torch.is_autocast_enabled(device)
        ctx.compute, ctx.weights, ctx.autocast = compute, weights, torch.autocast(device, *mixed)
        return known.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        with torch.enable_grad(), ctx.autocast:
            result = ctx.compute()
        return None, None, *torch.autograd.grad(result, ctx.weights, grad, allow_unused=True)
