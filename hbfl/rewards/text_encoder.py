"""A pretrained encoder that turns texts into token states."""

import math
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

import torch
import transformers
from torch import Tensor, nn

from hbfl.data.lengths import by_length
from hbfl.data.tokens import Tokens
from hbfl.kernels.int8 import quantize
from hbfl.kernels.linear import accelerate
from hbfl.kernels.switches import without_cudnn_attention
from hbfl.models import hub

LAYERS = 4  # read at evenly spaced depths
_BATCH_TOKENS = {"cpu": 600, "cuda": 16_000}


class Encoded(NamedTuple):
    ids: list[int]
    states: Tensor  # [layers, tokens, hidden]


def split_name(name: str) -> tuple[str, int | None]:
    """NAME:N stands for the first N layers of the model NAME."""
    shortened = re.fullmatch(r"(.+):([1-9]\d*)", name)
    return (shortened[1], int(shortened[2])) if shortened else (name, None)


class TextEncoder(nn.Module):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model, self.tokenizer = model.requires_grad_(False), tokenizer
        accelerate(model)
        self.max_tokens = hub.max_positions(model, tokenizer)
        self.hidden: int = model.config.hidden_size
        depth = model.config.num_hidden_layers
        self.layers = [math.ceil(depth * (i + 1) / LAYERS) for i in range(LAYERS)]

    @classmethod
    def pretrained(cls, name: str, int8: bool = False) -> Self:
        name, depth = split_name(name)
        hub.check_encoder(name, depth)
        shorter: dict[str, Any] = {"num_hidden_layers": depth} if depth else {}
        model, tokenizer = hub.load_pretrained(transformers.AutoModel, name, **shorter)
        if int8:
            quantize(model)
        # Rounded before anything is learned, the weights take half the room in a checkpoint.
        for weight in model.parameters():
            weight.data = weight.data.half().float()
        return cls(model, tokenizer)

    @classmethod
    def restore(cls, files: dict[str, bytes], weights: dict[str, Tensor], prefix: str = "") -> Self:
        own = {n.removeprefix(prefix): w for n, w in weights.items() if n.startswith(prefix)}
        int8 = {name: w for name, w in own.items() if w.dtype == torch.int8}
        # Memory that is never written to costs nothing.
        blanks = {
            n.removesuffix("values") + "weight": torch.empty(w.shape) for n, w in int8.items()
        }
        model, tokenizer = hub.unpack(transformers.MODEL_MAPPING, files, own | blanks, "")
        if int8:
            quantize(model, stored=True)
            model.load_state_dict(own)
        return cls(model, tokenizer)

    def __reduce__(self) -> tuple[Any, ...]:
        """For other ranks. The hooks that collect a model's hidden states cannot be pickled."""
        trained = any(weight.requires_grad for weight in self.parameters())
        return _rebuild, (hub.pack(self.model, self.tokenizer), self.model.state_dict(), trained)

    def unfreeze(self) -> None:
        """Make the layers trainable. The embeddings stay: most words are in no rated text."""
        for name, weight in self.model.named_parameters():
            weight.requires_grad_(not re.search("embed|pooler", name))

    @without_cudnn_attention()
    def forward(self, texts: Sequence[str]) -> dict[str, Encoded]:
        """Each distinct text is encoded once, and without dropout."""
        self.model.eval()
        texts, device = list(dict.fromkeys(texts)), self.model.device
        encoded = self.tokenizer(texts, truncation=True, max_length=self.max_tokens)["input_ids"]
        encoded = [ids or [self.tokenizer.pad_token_id] for ids in encoded]
        result = {}
        for rows in _batches(list(map(len, encoded)), device):
            ids, mask = Tokens.pad([encoded[row] for row in rows], device)
            ids = ids.masked_fill(~mask, self.tokenizer.pad_token_id)
            hidden = self.model(ids, attention_mask=mask, output_hidden_states=True).hidden_states
            chosen = torch.stack([hidden[layer] for layer in self.layers], dim=1).float()
            for row, layers in zip(rows, chosen, strict=True):
                result[texts[row]] = Encoded(encoded[row], layers[:, : len(encoded[row])])
        return result


def _batches(lengths: list[int], device: torch.device) -> list[list[int]]:
    """On a CPU no text is padded: in int8, its rounding would then depend on the other texts."""
    batches = by_length(lengths, _BATCH_TOKENS.get(device.type, 4000))
    if device.type != "cpu":
        return batches
    return [list(rows) for batch in batches for _, rows in groupby(batch, lengths.__getitem__)]


def _rebuild(files: dict[str, bytes], weights: dict[str, Tensor], trained: bool) -> TextEncoder:
    encoder = TextEncoder.restore(files, weights)
    if trained:
        encoder.unfreeze()
    return encoder.to(next(iter(weights.values())).device)
