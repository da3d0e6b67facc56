"""A Hugging Face policy as a plain model folder, which is tried before it is published."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from safetensors import SafetensorError

from hbfl.data.tokens import Tokens
from hbfl.io.errors import UnfaithfulExport, UserError
from hbfl.io.writing import atomic_folder
from hbfl.models import hub
from hbfl.policies.base import output_limits
from hbfl.policies.hf import lora
from hbfl.policies.scoring import token_log_probs
from hbfl.policies.search import beam_search
lazy from hbfl.policies.hf.policy import HfPolicy

_TRIED, _CHARACTERS, _RATIO = 4, 60, 1.0  # sources, their length, and that of their outputs
_ANY_SOURCES = ["Hello, world.", "1, 2, 3"]


def export(policy: HfPolicy, folder: Path, width: int, sources: Sequence[str]) -> None:
    start, *forced = policy.spec.settings.get("prefix", [None])
    ignored = set() if width > 1 else {"length_penalty", "early_stopping"}  # transformers objects
    padding = policy.tokenizer.pad_token_id
    generation = transformers.GenerationConfig(
        decoder_start_token_id=start,
        forced_bos_token_id=forced[0] if forced else None,
        eos_token_id=[policy.eos, *policy.other_stops] if policy.other_stops else policy.eos,
        pad_token_id=policy.eos if padding is None else padding,
        suppress_tokens=list(policy.banned) or None,
        num_beams=width,
        **{"max_new_tokens" if start is None else "max_length": policy.max_length},
        **{name: value for name, value in policy.generation.items() if name not in ignored},
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic_folder(folder) as draft:
        # Marian would leave out its positions, which a checkpoint may hold in a trained form.
        policy.model._keys_to_ignore_on_save = None
        try:
            policy.model.save_pretrained(draft, state_dict=lora.merged_weights(policy.model))
            for part in generation, policy.tokenizer:
                part.save_pretrained(draft)
        except SafetensorError as error:
            raise UserError(f"Cannot write {folder}: {error}") from error
        (draft / "prompt.txt").write_text(policy.prompt, encoding="utf-8")
        tried = [text[:_CHARACTERS] for text in sources if text][:_TRIED] or _ANY_SOURCES
        # A model in bf16 is too large to load twice, and merging into it rounds.
        exact = all(weight.dtype == torch.float32 for weight in policy.parameters())
        if exact and (fault := _difference(policy.eval(), draft, width, tried)):
            raise UnfaithfulExport(f"{folder} was not written: in transformers it would {fault}.")


@torch.no_grad()
def _difference(policy: HfPolicy, folder: Path, width: int, sources: list[str]) -> str | None:
    model, tokenizer = hub.load_pretrained(policy.auto_class, str(folder))
    if (encoded := policy.encode_prompts(tokenizer, sources)) != policy.source_ids(sources):
        return "tokenise sources differently"
    differing = 0
    for ids in policy.clip(encoded):
        source = Tokens.pad([ids], policy.device)
        ((output,),) = beam_search(policy, source, width, _RATIO)
        target, given = Tokens.pad([output], policy.device), torch.tensor([ids])
        ours = token_log_probs(policy, source, source.ids.new_zeros(1), target).cpu()
        inputs = policy.model_inputs(ids, output[:-1])
        logits = model(**{name: torch.tensor([v]) for name, v in inputs.items()}).logits
        theirs = policy.ban(logits[0, -len(output) :]).log_softmax(1)[range(len(output)), output]
        if not torch.allclose(ours, theirs, rtol=1e-3, atol=5e-3):
            return "give other probabilities"
        *_, whole = policy.model_inputs(ids, output).values()
        limit = len(whole) - len(output) + int(output_limits(policy, source.lengths, _RATIO))
        limits = {"max_length": limit, "max_new_tokens": None}
        generated = model.generate(given, attention_mask=torch.ones_like(given), **limits)
        differing += generated[0].tolist() != whole
    # Rounding may decide a tie the other way, but not in one sentence after another.
    return "search differently" if differing > 1 else None
