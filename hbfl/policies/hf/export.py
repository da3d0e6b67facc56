"""A Hugging Face policy as a plain model folder, which is tried before it is published."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from hbfl.data.tokens import Tokens
from hbfl.io.errors import UnfaithfulExport, UserError
from hbfl.io.writing import atomic_folder
from hbfl.models import hub
from hbfl.policies.base import output_limits
from hbfl.policies.scoring import token_log_probs
from hbfl.policies.search import beam_search
lazy from hbfl.policies.hf.policy import HfPolicy

_TRIED, _CHARACTERS, _RATIO = 4, 60, 1.0  # sources, their length, and that of their outputs
_ANY_SOURCES = ["Hello, world.", "1, 2, 3"]


def encode_sources(tokenizer: Any, texts: Sequence[str], chat: bool) -> list[list[int]]:
    if chat:
        turns = [[{"role": "user", "content": text}] for text in texts]
        return list(tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"])
    return list(tokenizer(list(texts), verbose=False)["input_ids"])


def export(policy: HfPolicy, folder: Path, width: int, sources: Sequence[str]) -> None:
    start, *forced = policy.prefix
    ignored = set() if width > 1 else {"length_penalty", "early_stopping"}  # transformers objects
    generation = transformers.GenerationConfig(
        decoder_start_token_id=start,
        forced_bos_token_id=forced[0] if forced else None,
        eos_token_id=[policy.eos, *policy.other_stops] if policy.other_stops else policy.eos,
        pad_token_id=policy.tokenizer.pad_token_id,
        suppress_tokens=list(policy.banned),
        num_beams=width,
        max_length=policy.max_length,
        **{name: value for name, value in policy.generation.items() if name not in ignored},
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic_folder(folder) as draft:
        # Marian would leave out its positions, which a checkpoint may hold in a trained form.
        policy.model._keys_to_ignore_on_save = None
        try:
            for part in policy.model, generation, policy.tokenizer:
                part.save_pretrained(draft)
        except SafetensorError as error:
            raise UserError(f"Cannot write {folder}: {error}") from error
        (draft / "prompt.txt").write_text(policy.prompt, encoding="utf-8")
        tried = [text[:_CHARACTERS] for text in sources if text][:_TRIED] or _ANY_SOURCES
        if fault := _difference(policy.eval(), draft, width, tried):
            raise UnfaithfulExport(f"{folder} was not written: in transformers it would {fault}.")


@torch.no_grad()
def _difference(policy: HfPolicy, folder: Path, width: int, sources: list[str]) -> str | None:
    model, tokenizer = hub.load_pretrained(transformers.AutoModelForSeq2SeqLM, str(folder))
    texts, differing = [policy.prompt + source for source in sources], 0
    if (encoded := encode_sources(tokenizer, texts, policy.chat)) != policy.source_ids(sources):
        return "tokenise sources differently"
    for ids in policy.clip(encoded):
        source = Tokens.pad([ids], policy.device)
        ((output,),) = beam_search(policy, source, width, _RATIO)
        target, given = Tokens.pad([output], policy.device), torch.tensor([ids])
        ours = token_log_probs(policy, source, source.ids.new_zeros(1), target).cpu()
        inputs = torch.tensor([policy.prefix + output[:-1]])
        logits = model(given, decoder_input_ids=inputs).logits[0, len(policy.prefix) - 1 :]
        theirs = policy.ban(logits).log_softmax(1)[range(len(output)), output]
        if not torch.allclose(ours, theirs, rtol=1e-3, atol=5e-3):
            return "give other probabilities"
        limit = len(policy.prefix) + int(output_limits(policy, source.lengths, _RATIO))
        generated = model.generate(given, attention_mask=torch.ones_like(given), max_length=limit)
        differing += generated[0].tolist() != policy.prefix + output
    # Rounding may decide a tie the other way, but not in one sentence after another.
    return "search differently" if differing > 1 else None
