"""PyTorch's own switches, set where its defaults are slow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN builds a plan for each shape, and nearly every batch of sentences has a new one."""
    enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(enabled)


def fused(kind: Any, *arguments: Any, **options: Any) -> torch.optim.Optimizer:
    """An optimiser, fused if it is Adam."""
    if kind not in (torch.optim.Adam, torch.optim.AdamW):
        return cast(torch.optim.Optimizer, kind(*arguments, **options))
    optimizer: torch.optim.Optimizer = kind(*arguments, **{"fused": True} | options)
    # Leave unscaling to Lightning, which otherwise refuses to clip in mixed precision.
    vars(optimizer)["_step_supports_amp_scaling"] = False
    return optimizer
