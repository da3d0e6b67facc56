"""A Hugging Face model's own generation settings, so that hbfl searches as its `generate` does."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
import transformers as tf
from torch import Tensor

from hbfl.io import UserError
from hbfl.policies.base import SearchRules

_SEARCH = ["length_penalty", "early_stopping", "renormalize_logits"]
# In the order in which `generate` applies them; from the value, stop tokens and prefix length.
_PROCESSORS: dict[str, Callable[[Any, Tensor, int], Any]] = {
    "sequence_bias": lambda bias, *_: tf.SequenceBiasLogitsProcessor(bias),
    "repetition_penalty": lambda by, *_: tf.RepetitionPenaltyLogitsProcessor(float(by)),
    "no_repeat_ngram_size": lambda n, *_: tf.NoRepeatNGramLogitsProcessor(n),
    "bad_words_ids": lambda words, stops, _: tf.NoBadWordsLogitsProcessor(words, stops),
    "min_length": lambda n, stops, _: tf.MinLengthLogitsProcessor(n, stops),
    "min_new_tokens": lambda n, stops, _: tf.MinNewTokensLengthLogitsProcessor(1, n, stops),
    "exponential_decay_length_penalty": lambda by, stops, _: tf.ExponentialDecayLengthPenalty(
        by, stops, 1
    ),
    "begin_suppress_tokens": lambda ids, stops, start: tf.SuppressTokensAtBeginLogitsProcessor(
        ids, start, str(stops.device)
    ),
}
_UNSUPPORTED = ["encoder_repetition_penalty", "encoder_no_repeat_ngram_size", "guidance_scale"]
_UNSUPPORTED += ["num_beam_groups", "penalty_alpha", "force_words_ids"]
_ONE_IS_OFF = "repetition_penalty", "guidance_scale", "num_beam_groups"  # endings


def generation_settings(config: Any, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """What of a `GenerationConfig` changes a search. Single banned tokens are the policy's."""
    known = [*_SEARCH, *_PROCESSORS, *_UNSUPPORTED]
    if unknown := overrides.keys() - known:
        raise UserError(f"Unknown setting policy.model.generation.{min(unknown)}.")
    given = {name: getattr(config, name, None) for name in known} | dict(overrides)
    given["bad_words_ids"] = [ids for ids in given["bad_words_ids"] or [] if len(ids) > 1]
    off = {name for name, v in given.items() if not v or (v == 1 and name.endswith(_ONE_IS_OFF))}
    settings = {n: v for n, v in given.items() if v is not None and n not in off - {*_SEARCH}}
    if unsupported := settings.keys() & _UNSUPPORTED:
        raise UserError(
            f"The model generates with {min(unsupported)}, which hbfl's search lacks. "
            f"To go without, add +policy.model.generation.{min(unsupported)}=null."
        )
    return settings


def search_rules(
    settings: Mapping[str, Any], prefix: list[int], stops: list[int], device: torch.device
) -> SearchRules:
    start, ends = torch.tensor(prefix, device=device), torch.tensor(stops, device=device)
    processors = tf.LogitsProcessorList(
        build(settings[name], ends, len(prefix))
        for name, build in _PROCESSORS.items()
        if name in settings
    )

    def process(history: Tensor, scores: Tensor) -> Tensor:
        ids: Any = torch.cat([start.expand(len(history), -1), history], dim=1)
        return processors(ids, scores)

    return SearchRules(
        length_penalty=settings.get("length_penalty", 1.0),
        early_stopping=settings.get("early_stopping", False),
        renormalize=settings.get("renormalize_logits", False),
        process=process if processors else None,
        forced=len(prefix) - 1,
        fills_beam=True,
    )
