"""A decoder-only model, packed or by its own forward pass. Its `Memory` is the prompts' ids."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.kernels.grid import Grid
from hbfl.kernels.linear import linear, output_logits
from hbfl.kernels.switches import without_cudnn_attention
from hbfl.kernels.transformer.decoding import PackedDecoder
from hbfl.kernels.transformer.families import FAMILIES
from hbfl.kernels.transformer.layers import KeyValues, as_bias, run_stack
from hbfl.kernels.transformer.tree import prefix_tree


def _joined(prompts: Tokens, target: Tokens) -> tuple[Tokens, Tensor]:
    """Each prompt and all but the last of its target; and where they predict the target."""
    ids, mask = (torch.cat(parts, dim=1) for parts in zip(prompts, target, strict=True))
    ids = ids.gather(1, (~mask).argsort(dim=1, stable=True))
    places, first = torch.arange(ids.shape[1], device=ids.device), prompts.lengths[:, None] - 1
    inputs = Tokens(ids, places < first + target.lengths[:, None]).trimmed()
    return inputs, inputs.mask & (places[: inputs.ids.shape[1]] >= first)


class PackedCausal:
    """What all prompts start with is computed once, and the rest once for each source."""

    def __init__(self, model: Any, banned: list[int]) -> None:
        self.stack = FAMILIES[model.config.model_type](model.get_decoder())
        self.head, self.banned = model.get_output_embeddings().weight, banned
        self.bias = torch.zeros(len(self.head), device=self.head.device)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        shared, prompts = self._split(Tokens(*memory))
        inputs, predicting = _joined(Tokens(prompts.ids[rows], prompts.mask[rows]), target)
        tree = prefix_tree(inputs, rows, len(memory.mask))
        states, _ = self._run(tree.ids, tree.positions, tree.grid, tree.ancestors, shared)
        nodes, places = tree.nodes[predicting].unique(return_inverse=True)
        offsets = self.bias.clone()
        offsets[self.banned] = -torch.inf
        return Predictions(linear(states[nodes], self.head, offsets), places)

    def decoder(self, memory: Memory, width: int, steps: int) -> PackedDecoder:
        shared, prompts = self._split(Tokens(*memory))
        states, cache = self._prefill(prompts, shared)
        past = pad(prompts.mask, (_length(shared), 0), value=True)
        project = partial(output_logits, weight=self.head, bias=self.bias)
        last = states[prompts.lengths.cumsum(0) - 1]
        return PackedDecoder(self.stack, project, cache, past, width, steps, last)

    def _split(self, prompts: Tokens) -> tuple[list[KeyValues], Tokens]:
        """The keys of the shared start, and the rest: at least a token of each prompt."""
        ids, mask = prompts
        same = ((ids == ids[0])[:, :-1] & mask[:, 1:]).all(0)
        if not (n := int(same.cumprod(0).sum())):
            return [], prompts
        return self._prefill(Tokens(ids[:1, :n], mask[:1, :n]), [])[1], Tokens(
            ids[:, n:], mask[:, n:]
        )

    def _prefill(self, tokens: Tokens, shared: list[KeyValues]) -> tuple[Tensor, list[KeyValues]]:
        grid = Grid.of_mask(tokens.mask)
        visible = tokens.mask[:, None].expand(-1, grid.width, -1).tril()
        return self._run(tokens.ids[tokens.mask], grid.slots, grid, visible, shared)

    def _run(
        self, ids: Tensor, positions: Tensor, grid: Grid, visible: Tensor, shared: list[KeyValues]
    ) -> tuple[Tensor, list[KeyValues]]:
        """The states of tokens that follow the `shared` ones, and the keys of both."""
        cache = []

        def with_shared(number: int, new: KeyValues) -> KeyValues:
            if shared:
                before = (part.expand(grid.sources, -1, -1, -1) for part in shared[number])
                new = KeyValues(*(torch.cat(both, dim=2) for both in zip(before, new, strict=True)))
            cache.append(new)
            return new

        bias = as_bias(pad(visible, (_length(shared), 0), value=True))[:, None]
        positions = positions + _length(shared)
        states = self.stack.embed(ids, positions)
        return run_stack(self.stack, states, grid, bias, None, with_shared, positions), cache


def _length(cache: list[KeyValues]) -> int:
    return cache[0].keys.shape[2] if cache else 0


@dataclass(frozen=True)
class PlainCausal:
    model: Any
    banned: list[int]

    @without_cudnn_attention()
    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        (ids, mask), predicting = _joined(Tokens(*memory.of(rows)), target)
        # Families scale and cap their logits differently, so the model's own forward runs,
        # and a hook keeps the prompt out of its largest matrix product.
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0][predicting]):
            logits = self.model(ids, attention_mask=mask.long(), use_cache=False).logits
        logits = logits.index_fill(1, ids.new_tensor(self.banned), -torch.inf)
        return Predictions(logits, torch.arange(len(logits), device=logits.device))

    def decoder(self, memory: Memory, width: int, steps: int) -> _PlainDecoder:
        return _PlainDecoder(self.model, *memory)


class _PlainDecoder:
    def __init__(self, model: Any, ids: Tensor, mask: Tensor) -> None:
        padding_first = mask.argsort(dim=1, stable=True)
        self.prompts, self.mask = ids.gather(1, padding_first), mask.gather(1, padding_first).long()
        self.model = model
        self.cache: Any = None

    @without_cudnn_attention()
    def step(self, previous: Tensor | None) -> Tensor:
        ids = self.prompts if previous is None else previous[:, None]
        self.mask = pad(self.mask, (0, int(previous is not None)), value=1)
        positions = (self.mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        given = {"attention_mask": self.mask, "position_ids": positions, "cache": self.cache}
        output = self.model(ids, **given, use_cache=True, logits_to_keep=1)
        self.cache = output.cache
        logits: Tensor = output.logits[:, -1]
        return logits

    def select(self, rows: Tensor) -> None:
        self.mask = self.mask[rows]
        self.cache.reorder_cache(rows)
