"""Encoding, scoring and decoding with the packed layers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, pad

from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.kernels.grid import Grid
from hbfl.kernels.linear import linear, output_logits
from hbfl.kernels.transformer.families import FAMILIES
from hbfl.kernels.transformer.layers import Context, KeyValues, as_bias, project, run_stack
from hbfl.kernels.transformer.tree import prefix_tree


class PackedTransformer:
    """Decoding starts from the forced `prefix`. In `logits`, the `banned` have no probability."""

    def __init__(self, model: Any, prefix: list[int], banned: list[int]) -> None:
        describe = FAMILIES[model.config.model_type]
        self.encoder_stack = describe(model.get_encoder())
        self.decoder_stack = describe(model.get_decoder())
        self.prefix, self.banned, self.head = prefix, banned, model.get_output_embeddings().weight
        self.bias = getattr(model, "final_logits_bias", torch.zeros_like(self.head[:, 0])).flatten()

    def encode(self, source: Tokens) -> Memory:
        grid, stack = _grid_of(source.mask), self.encoder_stack
        bias = as_bias(source.mask)[:, None, None]
        if stack.position_bias:
            bias = bias + stack.position_bias(grid.width).contiguous()
        states = run_stack(stack, stack.embed(source.ids[source.mask], grid.slots), grid, bias)
        return Memory(grid.spread(states), source.mask)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        stack, forced = self.decoder_stack, len(self.prefix) - 1
        inputs = Tokens(target.shift_right(self.prefix), pad(target.mask, (forced, 0), value=True))
        tree = prefix_tree(inputs, rows, len(memory.mask))
        bias = as_bias(tree.ancestors)[:, None]
        if stack.position_bias:
            n, depths = inputs.ids.shape[1], tree.grid.spread(tree.positions)
            table = stack.position_bias(n).flatten(1).T
            learned = embedding(depths[:, :, None] * n + depths[:, None], table)
            bias = bias + learned.permute(0, 3, 1, 2).contiguous()
        embedded = stack.embed(tree.ids, tree.positions)
        states = run_stack(stack, embedded, tree.grid, bias, self.context(memory))
        offsets = self.bias.clone()
        offsets[self.banned] = -torch.inf
        return Predictions(linear(states, self.head, offsets), tree.nodes[:, forced:][target.mask])

    def decoder(self, memory: Memory, width: int, steps: int) -> _Decoder:
        return _Decoder(self, memory, width, steps + len(self.prefix) - 1)

    def context(self, memory: Memory) -> Context:
        grid = _grid_of(memory.mask)
        states = grid.gather(memory.states)
        layers = [
            project(cross, states, grid) for _, cross, *_ in self.decoder_stack.layers if cross
        ]
        return Context(layers, as_bias(memory.mask)[:, None, None])

    def project(self, states: Tensor) -> Tensor:
        return output_logits(states, self.head, self.bias)


def _grid_of(mask: Tensor) -> Grid:
    return Grid.of(mask.nonzero()[:, 0], *mask.shape)


class _Decoder:
    """A KV cache per source, to which each step adds `width` keys. No key ever moves.

    A row remembers which of them are its own past, so choosing rows copies only that mask.
    """

    def __init__(self, model: PackedTransformer, memory: Memory, width: int, steps: int) -> None:
        self.model, self.context = model, model.context(memory)
        sources = len(memory.mask)
        self.grid = Grid.of(torch.arange(sources, device=memory.mask.device), sources, width)
        self.past = memory.mask.new_zeros(sources, 0)  # [rows, keys so far]
        self.cache = [
            keys.new_empty(2, sources, keys.shape[1], steps * width, keys.shape[3])
            for keys, _ in self.context.layers
        ]
        learned = model.decoder_stack.position_bias
        self.position_bias = learned(steps) if learned else None

    def step(self, previous: Tensor | None) -> Tensor:
        if previous is not None:
            return self.model.project(self._advance(previous))
        for token in self.model.prefix:
            states = self._advance(torch.full_like(self.grid.owners, token))
        return self.model.project(states)

    def select(self, rows: Tensor) -> None:
        self.past = self.past[rows]
        self.grid, kept = self.grid.select(rows)
        if kept is not None:
            self.context, used = self.context.of(kept), slice(self.past.shape[1])
            for number, old in enumerate(self.cache):
                self.cache[number] = old.new_empty(2, len(kept), *old.shape[2:])
                self.cache[number][:, :, :, used] = old[:, kept, :, used]

    def _advance(self, ids: Tensor) -> Tensor:
        stack, grid = self.model.decoder_stack, self.grid
        position = self.past.shape[1] // grid.width
        itself = grid.slots[:, None] == torch.arange(grid.width, device=ids.device)
        self.past = torch.cat([self.past, itself], dim=1)
        bias = as_bias(grid.spread(self.past))[:, None]
        if self.position_bias is not None:
            learned = self.position_bias[:, position, None, : position + 1]
            bias = bias + learned.repeat_interleave(grid.width, dim=2)
        embedded = stack.embed(ids, torch.full_like(ids, position))
        return run_stack(stack, embedded, grid, bias, self.context, self._update_cache)

    def _update_cache(self, number: int, new: KeyValues) -> KeyValues:
        keys, values = self.cache[number][:, :, :, : self.past.shape[1]]
        keys[:, :, -self.grid.width :], values[:, :, -self.grid.width :] = new
        return KeyValues(keys, values)
