"""Any Hugging Face encoder-decoder, through its own forward pass."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.kernels.switches import without_cudnn_attention


@dataclass(frozen=True)
class PlainTransformer:
    """Decoding starts from the forced `prefix`. In `logits`, the `banned` have no probability."""

    model: Any
    prefix: list[int]
    banned: list[int]

    @without_cudnn_attention()
    def encode(self, source: Tokens) -> Memory:
        ids = source.ids.masked_fill(~source.mask, self.model.config.pad_token_id)
        encoded = self.model.get_encoder()(input_ids=ids, attention_mask=source.mask)
        return Memory(encoded.last_hidden_state, source.mask)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        def real_tokens_only(_: Any, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0][:, len(self.prefix) - 1 :][target.mask]

        # Families scale and shift their logits differently, so the model's own forward runs,
        # and a hook keeps padding out of its largest matrix product.
        with self.model.get_output_embeddings().register_forward_pre_hook(real_tokens_only):
            ids = target.shift_right(self.prefix)
            logits, _ = self.decode(memory.of(rows), ids, use_cache=False)
        logits = logits.index_fill(1, ids.new_tensor(self.banned), -torch.inf)
        return Predictions(logits, torch.arange(len(logits), device=logits.device))

    def decoder(self, memory: Memory, width: int, steps: int) -> _Decoder:
        return _Decoder(self, memory)

    @without_cudnn_attention()
    def decode(self, memory: Memory, ids: Tensor, **options: Any) -> tuple[Tensor, Any]:
        output = self.model(
            encoder_outputs=BaseModelOutput(memory.states),
            attention_mask=memory.mask,
            decoder_input_ids=ids,
            **options,
        )
        return output.logits, output.cache


class _Decoder:
    def __init__(self, model: PlainTransformer, memory: Memory) -> None:
        self.model, self.memory = model, memory
        self.origin = torch.arange(len(memory.mask), device=memory.mask.device)
        self.cache: Any = None

    def step(self, previous: Tensor | None) -> Tensor:
        if previous is None:
            ids = self.origin.new_tensor(self.model.prefix).expand(len(self.origin), -1)
        else:
            ids = previous[:, None]
        logits, self.cache = self.model.decode(self.memory, ids, cache=self.cache, use_cache=True)
        return logits[:, -1]

    def select(self, rows: Tensor) -> None:
        self.cache.self_attention_cache.reorder_cache(rows)
        if not torch.equal(self.origin[rows], self.origin):  # beams mostly keep their source
            self.origin, self.memory = self.origin[rows], self.memory.of(rows)
            self.cache.cross_attention_cache.reorder_cache(rows)
