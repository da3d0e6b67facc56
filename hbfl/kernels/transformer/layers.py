"""A Transformer stack on n packed tokens [n, D]. Only attention sees them padded, on a grid."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from hbfl.kernels.grid import Grid
from hbfl.kernels.switches import without_cudnn_attention
from hbfl.kernels.transformer.families import Attention, Map, Stack


class KeyValues(NamedTuple):
    """Keys and values, each [sources, heads, keys, head size]."""

    keys: Tensor
    values: Tensor


class Context(NamedTuple):
    """The encoded sources, projected once for each decoder layer."""

    layers: list[KeyValues]
    bias: Tensor  # [sources, 1, 1, keys]

    def of(self, sources: Tensor) -> "Context":
        layers = [KeyValues(keys[sources], values[sources]) for keys, values in self.layers]
        return Context(layers, self.bias[sources])


def as_bias(visible: Tensor) -> Tensor:
    """What to add to attention scores. It is finite, as an unused place sees nothing at all."""
    return torch.where(visible, 0.0, -3e4)


def project(attention: Attention, states: Tensor, grid: Grid) -> KeyValues:
    keys, values = attention.key(states), attention.value(states)
    return KeyValues(_by_head(keys, attention, grid), _by_head(values, attention, grid))


def run_stack(
    stack: Stack,
    states: Tensor,
    grid: Grid,
    bias: Tensor,
    context: Context | None = None,
    update_cache: Callable[[int, KeyValues], KeyValues] = lambda _, keys: keys,
) -> Tensor:
    """`bias` [sources, heads, width, keys] says which tokens each one sees, and how well.

    `update_cache` takes a layer's number and new keys, and gives all keys that it has so far.
    """

    def add(norm: Map, part: Map, x: Tensor) -> Tensor:
        return x + part(norm(x)) if stack.pre_norm else norm(x + part(x))

    def self_attend(number: int, attention: Attention, x: Tensor) -> Tensor:
        return _attend(attention, update_cache(number, project(attention, x, grid)), bias, grid, x)

    for number, (self_attention, cross, ffn_norm, ffn) in enumerate(stack.layers):
        states = add(self_attention.norm, partial(self_attend, number, self_attention), states)
        if cross and context:
            attend = partial(_attend, cross, context.layers[number], context.bias, grid)
            states = add(cross.norm, attend, states)
        states = add(ffn_norm, ffn, states)
    return stack.final_norm(states)


def _attend(attention: Attention, keys: KeyValues, bias: Tensor, grid: Grid, x: Tensor) -> Tensor:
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
