"""What a competent user of transformers would write."""

import json
from pathlib import Path

import sacrebleu
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from benchmarks.race import lap

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _load(name):
    model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32).eval()
    return model.to(DEVICE), AutoTokenizer.from_pretrained(name)


def rl_step(model, prompt, work, ratio, precision, k=5, temperature=0.5):
    """MRT with a chrF reward. The update encodes each source once, and Adam is fused."""
    (model, tokenizer), chrf = _load(model), sacrebleu.CHRF()
    optimizer = torch.optim.Adam(model.parameters(), 1e-7, fused=True)
    for sources, references in json.loads(Path(work).read_text()):
        batch = tokenizer([prompt + x for x in sources], padding=True, return_tensors="pt")
        batch = batch.to(DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16, "bf16" in precision):
            samples = model.generate(
                **batch,
                do_sample=True,
                temperature=temperature,
                top_k=0,
                num_return_sequences=k,
                max_new_tokens=int(ratio * batch["input_ids"].shape[1] + 10),
            )
        lap()
        texts = tokenizer.batch_decode(samples, skip_special_tokens=True)
        scores = [chrf.sentence_score(y, [references[i // k]]).score for i, y in enumerate(texts)]
        labels = samples[:, 1:]
        with torch.autocast(DEVICE, torch.bfloat16, "bf16" in precision):
            states = model.get_encoder()(**batch).last_hidden_state
            logits = model(
                encoder_outputs=(states.repeat_interleave(k, 0),),
                attention_mask=batch["attention_mask"].repeat_interleave(k, 0),
                decoder_input_ids=samples[:, :-1],
                use_cache=False,
            ).logits
            surprise = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1) / temperature,
                labels.flatten(),
                ignore_index=tokenizer.pad_token_id,
                reduction="none",
            )
        del logits
        weights = (-0.005 * surprise.view(len(sources), k, -1).sum(2)).softmax(1)
        (-(weights * weights.new_tensor(scores).view(-1, k)).sum(1).mean()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


def translation(model, prompt, work, width, ratio, precision, batch_size):
    model, tokenizer = _load(model)
    if "bf16" in precision:
        model.bfloat16()
    lap()
    for texts in json.loads(Path(work).read_text()):
        ids = sorted(tokenizer([prompt + text for text in texts])["input_ids"], key=len)
        for start in range(0, len(ids), batch_size):
            batch = tokenizer.pad(
                {"input_ids": ids[start : start + batch_size]}, return_tensors="pt"
            )
            limit = int(ratio * batch["input_ids"].shape[1] + 10)
            outputs = model.generate(**batch.to(DEVICE), num_beams=width, max_new_tokens=limit)
            tokenizer.batch_decode(outputs, skip_special_tokens=True)
        lap(len(texts))
