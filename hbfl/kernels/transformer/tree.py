"""A source's targets as a tree, in which each distinct prefix is one node."""

from typing import NamedTuple

import torch
from torch import Tensor

from hbfl.data.tokens import Tokens
from hbfl.kernels.grid import Grid


class Tree(NamedTuple):
    ids: Tensor  # [nodes]: the last token of each prefix
    positions: Tensor  # [nodes]
    grid: Grid
    ancestors: Tensor  # [sources, width, width]: True for a node's ancestors and itself
    nodes: Tensor  # [N, T]: the node that ends at each token of each sequence


def prefix_tree(sequences: Tokens, owners: Tensor, sources: int) -> Tree:
    """Sequences [N, T] of the ascending `owners` [N]. Neighbours share, so sort them first."""
    ids, mask = sequences
    shared = torch.zeros_like(mask)
    shared[1:] = (ids[1:] == ids[:-1]) & mask[:-1] & (owners[1:] == owners[:-1])[:, None]
    new = mask & ~shared.cummin(1).values
    numbers = new.flatten().cumsum(0).view_as(new) - 1
    nodes = numbers.where(new, 0).cummax(0).values  # a shared node is that of the row above
    rows, positions = new.nonzero().unbind(1)

    grid = Grid.of(owners[rows], sources)
    on_path = torch.arange(ids.shape[1], device=ids.device) <= positions[:, None]
    path = grid.slots[nodes[rows]].where(on_path, grid.slots[:, None])
    ancestors = mask.new_zeros(len(rows), grid.width).scatter_(1, path, True)
    return Tree(ids[new], positions, grid, grid.spread(ancestors), nodes)
