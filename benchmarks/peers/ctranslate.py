"""CTranslate2, on the converted model."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import ctranslate2
import torch
from transformers import AutoTokenizer

from benchmarks.race import lap


def translation(model, prompt, work, width, ratio, batch_size):
    tokenizer = AutoTokenizer.from_pretrained(model)
    with TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(model).convert(folder, force=True)
        threads = torch.get_num_threads()
        translator = ctranslate2.Translator(
            folder, "auto", compute_type="float32", intra_threads=threads
        )
    lap()
    for texts in json.loads(Path(work).read_text()):
        ids = sorted(tokenizer([prompt + text for text in texts])["input_ids"], key=len)
        for start in range(0, len(ids), batch_size):
            batch = list(map(tokenizer.convert_ids_to_tokens, ids[start : start + batch_size]))
            limit = int(ratio * len(batch[-1]) + 10)
            for found in translator.translate_batch(
                batch, beam_size=width, max_decoding_length=limit
            ):
                tokenizer.convert_tokens_to_string(found.hypotheses[0])
        lap(len(texts))
