"""Running a Hugging Face model: the common families packed, and any other plainly.

The packed path runs on real tokens only and on each shared prefix once. The weights stay in the
library's model; only the order of the work differs. It has no dropout.
"""

from typing import Any

from hbfl.kernels.transformer.causal import PackedCausal, PlainCausal
from hbfl.kernels.transformer.families import FAMILIES
from hbfl.kernels.transformer.packed import PackedTransformer
from hbfl.kernels.transformer.plain import PlainTransformer


def is_packed(model: Any, length: int = 0) -> bool:
    """For sequences of at most `length` tokens, which a sliding window must not cut."""
    window = getattr(model.config, "sliding_window", None) or length
    return model.config.model_type in FAMILIES and not model.training and window >= length


def runner(model: Any, *tokens: list[int]) -> PackedTransformer | PlainTransformer:
    return (PackedTransformer if is_packed(model) else PlainTransformer)(model, *tokens)


def causal_runner(model: Any, banned: list[int], length: int) -> PackedCausal | PlainCausal:
    return (PackedCausal if is_packed(model, length) else PlainCausal)(model, banned)
