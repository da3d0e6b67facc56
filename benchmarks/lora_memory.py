"""The memory of LoRA steps: python -m benchmarks.lora_memory DATA [SETTING ...]

The model is random, in Llama 3.2 1B's shape. Its samples never end, so they get a real length.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

from hbfl.api import run

TOKENIZER = os.getenv("TOKENIZER", "HuggingFaceTB/SmolLM2-135M-Instruct")
SHAPE = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
SHAPE |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128_256}


def save_model(folder):
    config = transformers.LlamaConfig(**SHAPE, tie_word_embeddings=True)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    for part in model, transformers.AutoTokenizer.from_pretrained(TOKENIZER):
        part.save_pretrained(folder)


def reward(sources, translations):
    """Called once a step, so it reports the peak up to that step."""
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"Peak so far: {host:.2f} GB, and {torch.cuda.max_memory_allocated() / 1e9:.2f} GB of a GPU"
    )
    return list(map(len, translations))


def main(data, overrides):
    with TemporaryDirectory() as folder:
        code = f"from benchmarks.lora_memory import save_model; save_model({folder!r} + '/model')"
        subprocess.run(
            [sys.executable, "-c", code], check=True
        )  # so that it is no part of the peak
        for language in "de", "en":
            Path(folder, f"dev.{language}").write_text("Hallo.\n")
        settings = {"policy.name": f"{folder}/model", "policy.max_length_ratio": 0.7}
        settings |= {"data.adapt.train": f"{data}/iwslt14-deen/train", "learner": "grpo"}
        settings |= {"data.adapt.valid": f"{folder}/dev", "trainer.max_steps": 3, "logger": "csv"}
        settings |= {"reward._target_": "benchmarks.lora_memory.reward", "cache_dir": f"{folder}/c"}
        run("train", f"{folder}/run", settings | dict(word.split("=") for word in overrides))
        print("With the checkpoint and the export:")
        reward([], [])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
