"""A Transformer stack on n packed tokens [n, D]. Only attention sees them padded, on a grid."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from hbfl.kernels.grid import Grid
from hbfl.kernels.linear import joint_linear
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

    def of(self, sources: Tensor) -> Context:
        layers = [KeyValues(keys[sources], values[sources]) for keys, values in self.layers]
        return Context(layers, self.bias[sources])


def as_bias(visible: Tensor) -> Tensor:
    """What to add to attention scores. It is finite, as an unused place sees nothing at all."""
    return torch.where(visible, 0.0, -3e4)


def project(attention: Attention, states: Tensor, grid: Grid) -> KeyValues:
    both = joint_linear(states, attention.key, attention.value)
    return KeyValues(*_by_head(both, 2, attention, grid))


def run_stack(
    stack: Stack,
    states: Tensor,
    grid: Grid,
    bias: Tensor,
    context: Context | None = None,
    update_cache: Callable[[int, KeyValues], KeyValues] = lambda _, keys: keys,
    positions: Tensor | None = None,
) -> Tensor:
    """`bias` [sources, heads, width, keys] says which tokens each one sees, and how well.

    `update_cache` takes a layer's number and new keys, and gives all keys that it has so far.
    A stack with rotary embeddings needs the tokens' `positions` [n].
    """
    angles = stack.rotary(positions) if stack.rotary and positions is not None else None

    def add(norm: Map, part: Map, x: Tensor) -> Tensor:
        return x + part(norm(x)) if stack.pre_norm else norm(x + part(x))

    def self_attend(number: int, attention: Attention, x: Tensor) -> Tensor:
        joint = joint_linear(x, attention.query, attention.key, attention.value)
        if angles:
            queries, *new = _rotated(joint, attention, *angles, grid)
        else:
            queries, *new = _by_head(joint, 3, attention, grid)
        return _attend(attention, queries, update_cache(number, KeyValues(*new)), bias, grid)

    def cross_attend(number: int, attention: Attention, context: Context, x: Tensor) -> Tensor:
        (queries,) = _by_head(attention.query(x), 1, attention, grid)
        return _attend(attention, queries, context.layers[number], context.bias, grid)

    for number, (self_attention, cross, ffn_norm, ffn) in enumerate(stack.layers):
        states = add(self_attention.norm, partial(self_attend, number, self_attention), states)
        if cross and context:
            states = add(cross.norm, partial(cross_attend, number, cross, context), states)
        states = add(ffn_norm, ffn, states)
    return stack.final_norm(states)


def _attend(
    attention: Attention, queries: Tensor, keys: KeyValues, bias: Tensor, grid: Grid
) -> Tensor:
    shape = queries.shape
    if attention.groups > 1:  # heads that share keys attend as one head with more queries
        queries = queries.reshape(grid.sources, -1, attention.groups * grid.width, shape[3])
        bias = bias.repeat(1, 1, attention.groups, 1)
    if queries.is_cpu:  # for so few queries and keys, its fused kernel is the slower way
        with torch.autocast("cpu", enabled=False):
            scores = torch.add(bias, queries @ keys.keys.mT, alpha=attention.scale)
            mixed = scores.softmax(3) @ keys.values
    else:
        with without_cudnn_attention():
            mixed = scaled_dot_product_attention(queries, *keys, bias, scale=attention.scale)
    return attention.output(grid.gather(mixed.reshape(shape).transpose(1, 2).flatten(2)))


def _rotated(
    joint: Tensor, attention: Attention, cos: Tensor, sin: Tensor, grid: Grid
) -> tuple[Tensor, ...]:
    """Queries, keys and values by head, the first two turned by their positions' angles."""
    sizes = [attention.heads, *[attention.heads // attention.groups] * 2]
    heads = (joint.float() if joint.is_cpu else joint).view(len(joint), sum(sizes), -1)
    x, values = heads.split([sizes[0] + sizes[1], sizes[2]], dim=1)
    if norms := attention.head_norms:
        parts = zip(norms, x.float().split(sizes[:2], dim=1), strict=True)
        x = torch.cat([norm(part) for norm, part in parts], dim=1)
    if attention.rotary:
        first, second = x.chunk(2, dim=2)
        x = torch.addcmul(x * cos[:, None], torch.cat([-second, first], dim=2), sin[:, None])
    spread = grid.spread(torch.cat([x.to(values.dtype), values], dim=1)).transpose(1, 2)
    return tuple(part.contiguous() for part in spread.split(sizes, dim=1))


def _by_head(rows: Tensor, parts: int, attention: Attention, grid: Grid) -> tuple[Tensor, ...]:
    """[n, parts * heads * head size] to `parts` of [sources, heads, width, head size]."""
    spread = grid.spread(rows.float() if rows.is_cpu else rows)
    heads = spread.view(grid.sources, grid.width, parts, attention.heads, -1)
    return heads.permute(2, 0, 3, 1, 4).contiguous().unbind()
