"""The largest values of wide rows."""

import torch
from torch import Tensor

_BLOCK = 64


def topk(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`topk` of each row, faster: the best lie in the `count` blocks with the highest maxima."""
    index = torch.arange(values.shape[1], device=values.device).expand_as(values)
    blocks = values.shape[1] // _BLOCK
    if blocks > count:
        best = values.unfold(1, _BLOCK, _BLOCK).amax(2).topk(count, sorted=False).indices
        inside = (best[:, :, None] * _BLOCK + index[0, :_BLOCK]).flatten(1)
        index = torch.cat([inside, index[:, blocks * _BLOCK :]], dim=1)
    values, chosen = values.gather(1, index).topk(min(count, index.shape[1]))
    return values, index.gather(1, chosen)
