"""A Transformer stack on n packed tokens [n, D]. Only attention sees them padded, on a grid."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from hbfl.modeling.devices import without_cudnn_attention
from hbfl.policies.grid import Grid
from hbfl.policies.packed.families import Attention, Map, Stack


class Keys(NamedTuple):
    """What there is to attend to, each [sources, heads, keys, head size]."""

    keys: Tensor
    values: Tensor


class Context(NamedTuple):
    """The encoded sources, projected once for each decoder layer."""

    layers: list[Keys]
    bias: Tensor  # [sources, 1, 1, keys]

    def of(self, sources: Tensor) -> "Context":
        layers = [Keys(keys[sources], values[sources]) for keys, values in self.layers]
        return Context(layers, self.bias[sources])


def as_bias(visible: Tensor) -> Tensor:
    """What to add to attention scores. It is finite, as an unused place sees nothing at all."""
    return torch.where(visible, 0.0, -3e4)


def project(attention: Attention, states: Tensor, grid: Grid) -> Keys:
    keys, values = attention.key(states), attention.value(states)
    return Keys(_by_head(keys, attention, grid), _by_head(values, attention, grid))


def run_stack(
    stack: Stack,
    states: Tensor,
    grid: Grid,
    bias: Tensor,
    context: Context | None = None,
    remember: Callable[[int, Keys], Keys] = lambda _, keys: keys,
) -> Tensor:
    """`bias` [sources, heads, width, keys] says which tokens each one sees, and how well.

    `remember` takes a layer's number and new keys, and gives all keys that it has so far.
    """

    def add(norm: Map, part: Map, x: Tensor) -> Tensor:
        return x + part(norm(x)) if stack.norm_first else norm(x + part(x))

    def attend_own(number: int, attention: Attention, x: Tensor) -> Tensor:
        return _attend(attention, remember(number, project(attention, x, grid)), bias, grid, x)

    for number, (own, cross, feed_norm, feed) in enumerate(stack.layers):
        states = add(own.norm, partial(attend_own, number, own), states)
        if cross and context:
            attend = partial(_attend, cross, context.layers[number], context.bias, grid)
            states = add(cross.norm, attend, states)
        states = add(feed_norm, feed, states)
    return stack.finish(states)


def _attend(attention: Attention, keys: Keys, bias: Tensor, grid: Grid, x: Tensor) -> Tensor:
    queries = _by_head(attention.query(x), attention, grid)
    if x.is_cpu:  # for so few queries and keys, its fused kernel is the slower way
        with torch.autocast("cpu", enabled=False):
            scores = (queries @ keys.keys.mT).mul_(attention.scale).add_(bias)
            mixed = scores.softmax(3) @ keys.values
    else:
        with without_cudnn_attention():
            mixed = scaled_dot_product_attention(queries, *keys, bias, scale=attention.scale)
    return attention.output(grid.gather(mixed.transpose(1, 2).flatten(2)))


def _by_head(rows: Tensor, attention: Attention, grid: Grid) -> Tensor:
    spread = grid.spread(rows.float() if rows.is_cpu else rows)
    return spread.view(grid.sources, grid.width, attention.heads, -1).transpose(1, 2).contiguous()
