"""Decoding on the packed layers."""

import torch
from torch import Tensor

from hbfl.kernels.grid import Grid
from hbfl.kernels.transformer.families import Map, Stack
from hbfl.kernels.transformer.layers import Context, KeyValues, as_bias, run_stack


class PackedDecoder:
    """A KV cache per source, to which each step adds `width` keys. No key ever moves.

    A row remembers which of them are its own `past`, so choosing rows copies only that mask.
    The cache begins with the `prompt`'s keys. `start` is the tokens to force, or the states that
    predict the first token.
    """

    def __init__(
        self,
        stack: Stack,
        project: Map,
        prompt: list[KeyValues],
        past: Tensor,
        width: int,
        steps: int,
        start: list[int] | Tensor,
        context: Context | None = None,
    ) -> None:
        self.stack, self.project, self.start, self.context = stack, project, start, context
        self.past, (sources, used) = past, past.shape  # [rows, keys so far]
        self.grid = Grid.of(torch.arange(sources, device=past.device), sources, width)
        self.cache: list[Tensor] = []
        for keys, values in prompt:
            cache = keys.new_empty(2, sources, keys.shape[1], used + steps * width, keys.shape[3])
            cache[0, :, :, :used], cache[1, :, :, :used] = keys, values
            self.cache.append(cache)
        self.position_bias = stack.position_bias(steps) if stack.position_bias else None

    def step(self, previous: Tensor | None) -> Tensor:
        if previous is not None:
            return self.project(self._advance(previous))
        if isinstance(self.start, Tensor):
            return self.project(self.start)
        for token in self.start:
            states = self._advance(torch.full_like(self.grid.owners, token))
        return self.project(states)

    def select(self, rows: Tensor) -> None:
        self.past = self.past[rows]
        self.grid, kept = self.grid.select(rows)
        if kept is not None:
            self.context, used = self.context and self.context.of(kept), slice(self.past.shape[1])
            for number, old in enumerate(self.cache):
                self.cache[number] = old.new_empty(2, len(kept), *old.shape[2:])
                self.cache[number][:, :, :, used] = old[:, kept, :, used]

    def _advance(self, ids: Tensor) -> Tensor:
        grid, positions = self.grid, self.past.sum(1)
        step = self.past.shape[1] // grid.width
        itself = grid.slots[:, None] == torch.arange(grid.width, device=ids.device)
        self.past = torch.cat([self.past, itself], dim=1)
        bias = as_bias(grid.spread(self.past))[:, None]
        if self.position_bias is not None:
            learned = self.position_bias[:, step, None, : step + 1]
            bias = bias + learned.repeat_interleave(grid.width, dim=2)
        states = self.stack.embed(ids, positions)
        return run_stack(self.stack, states, grid, bias, self.context, self._update, positions)

    def _update(self, number: int, new: KeyValues) -> KeyValues:
        keys, values = self.cache[number][:, :, :, : self.past.shape[1]]
        keys[:, :, -self.grid.width :], values[:, :, -self.grid.width :] = new
        return KeyValues(keys, values)
