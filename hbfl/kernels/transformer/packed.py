"""An encoder-decoder on the packed layers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, pad

from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.kernels.grid import Grid
from hbfl.kernels.linear import linear, output_logits
from hbfl.kernels.transformer.decoding import PackedDecoder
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
        grid, stack = Grid.of_mask(source.mask), self.encoder_stack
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

    def decoder(self, memory: Memory, width: int, steps: int) -> PackedDecoder:
        steps, context = steps + len(self.prefix) - 1, self.context(memory)
        nothing = [KeyValues(keys[:, :, :0], keys[:, :, :0]) for keys, _ in context.layers]
        stack, past = self.decoder_stack, memory.mask[:, :0]
        return PackedDecoder(stack, self.project, nothing, past, width, steps, self.prefix, context)

    def context(self, memory: Memory) -> Context:
        grid = Grid.of_mask(memory.mask)
        states = grid.gather(memory.states)
        layers = [
            project(cross, states, grid) for _, cross, *_ in self.decoder_stack.layers if cross
        ]
        return Context(layers, as_bias(memory.mask)[:, None, None])

    def project(self, states: Tensor) -> Tensor:
        return output_logits(states, self.head, self.bias)
