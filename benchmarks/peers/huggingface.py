"""What a competent user of transformers would write."""

import json
from pathlib import Path

import sacrebleu
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from benchmarks.race import lap

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _load(name, causal=False):
    kind = AutoModelForCausalLM if causal else AutoModelForSeq2SeqLM
    model = kind.from_pretrained(name, dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left" if causal else "right")
    return model.to(DEVICE), tokenizer


def rl_step(model, prompt, work, ratio, precision, k=5, temperature=0.5, micro_batch=5):
    """MRT with a chrF reward and hbfl's length limits.

    The update encodes each source once and accumulates micro-batches, and Adam is fused.
    """
    (model, tokenizer), chrf = _load(model), sacrebleu.CHRF()
    optimizer = torch.optim.Adam(model.parameters(), 1e-7, fused=True)
    mixed, pad = torch.autocast(DEVICE, torch.bfloat16, "bf16" in precision), tokenizer.pad_token_id
    torch.manual_seed(0)

    def surprise(ids, mask, samples):
        samples = samples[:, : 1 + (samples[:, 1:] != pad).sum(1).max()]
        states = model.get_encoder()(ids, attention_mask=mask).last_hidden_state
        logits = model(
            encoder_outputs=(states.repeat_interleave(k, 0),),
            attention_mask=mask.repeat_interleave(k, 0),
            decoder_input_ids=samples[:, :-1],
            use_cache=False,
        ).logits.flatten(0, 1)
        labels = samples[:, 1:].flatten()
        losses = cross_entropy(logits / temperature, labels, ignore_index=pad, reduction="none")
        return losses.view(len(ids), k, -1).sum(2)

    for sources, references in json.loads(Path(work).read_text()):
        batch = tokenizer([prompt + x for x in sources], padding=True, return_tensors="pt")
        ids, mask = batch["input_ids"].to(DEVICE), batch["attention_mask"].to(DEVICE)
        limits = (ratio * mask.sum(1) + 10).long().repeat_interleave(k)
        with mixed:
            samples = model.generate(
                ids,
                attention_mask=mask,
                do_sample=True,
                temperature=temperature,
                top_k=0,
                num_return_sequences=k,
                max_new_tokens=int(limits.max()),
                stopping_criteria=[lambda rows, _, limits=limits: rows.shape[1] > limits],
            )
        lap()
        texts = tokenizer.batch_decode(samples, skip_special_tokens=True)
        scores = [chrf.sentence_score(y, [references[i // k]]).score for i, y in enumerate(texts)]
        rewards = torch.tensor(scores, device=DEVICE).view(-1, k)
        for rows in torch.arange(len(sources)).split(micro_batch):
            with mixed:
                own = samples.unflatten(0, (-1, k))[rows].flatten(0, 1)
                weights = (-0.005 * surprise(ids[rows], mask[rows], own)).softmax(1)
            (-(weights * rewards[rows]).sum() / len(sources)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


def translation(model, prompt, work, width, limit, precision, batch_size):
    before, causal, after = prompt.partition("{source}")
    model, tokenizer = _load(model, bool(causal))
    if "bf16" in precision:
        model.bfloat16()
    lap()
    for texts in json.loads(Path(work).read_text()):
        ids = sorted(tokenizer([before + text + after for text in texts])["input_ids"], key=len)
        for start in range(0, len(ids), batch_size):
            batch = tokenizer.pad(
                {"input_ids": ids[start : start + batch_size]}, return_tensors="pt"
            )
            outputs = model.generate(**batch.to(DEVICE), num_beams=width, max_new_tokens=limit)
            tokenizer.batch_decode(outputs, skip_special_tokens=True)
        lap(len(texts))
