"""TRL's GRPO trainer, set up for speed: no gradient checkpointing and no reference model."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import sacrebleu
import torch
from datasets import Dataset
from peft import LoraConfig
from trl import GRPOConfig, GRPOTrainer

from benchmarks.race import lap

GPU = torch.cuda.is_available()


def _generate(generate, frame, ratio, **inputs):
    """With hbfl's limit for each source, where TRL has one for all."""
    limits = (ratio * (inputs["attention_mask"].sum(1) - frame) + 10).long()
    ends = inputs["input_ids"].shape[1] + limits
    return generate(**inputs, stopping_criteria=[lambda rows, _: rows.shape[1] >= ends])


def rl_step(model, prompt, work, ratio, precision, lora, k=5, temperature=0.5):
    batches, chrf = json.loads(Path(work).read_text()), sacrebleu.CHRF()
    batches = [batch for batch in batches if len(batch[0]) == len(batches[0][0])]
    rows = [
        {"prompt": prompt.replace("{source}", source), "reference": reference}
        for batch in batches
        for source, reference in zip(*batch, strict=True)
    ]

    def reward(completions, reference, **_):
        lap()
        pairs = zip(completions, reference, strict=True)
        return [chrf.sentence_score(text, [right]).score for text, right in pairs]

    samples = k * len(batches[0][0])
    micro_batch = samples if GPU else 10  # about as many tokens as hbfl's
    adapters = lora and LoraConfig(r=lora, lora_alpha=4 * lora, target_modules="all-linear")
    with TemporaryDirectory() as folder:
        config = GRPOConfig(
            folder,
            num_generations=k,
            temperature=temperature,
            per_device_train_batch_size=micro_batch,
            gradient_accumulation_steps=samples // micro_batch,
            learning_rate=1e-7,
            loss_type="grpo",
            shuffle_dataset=False,
            disable_dropout=True,
            gradient_checkpointing=False,
            bf16="bf16" in precision,
            use_cpu=not GPU,
            model_init_kwargs={"dtype": torch.float32},
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = GRPOTrainer(model, reward, config, Dataset.from_list(rows), peft_config=adapters)
        frame = len(trainer.processing_class(prompt.replace("{source}", "")).input_ids)
        trainer.model.generate = partial(_generate, trainer.model.generate, frame, ratio)
        trainer.train()
