"""CTranslate2, on the converted model."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import ctranslate2
import torch
from transformers import AutoTokenizer

from benchmarks.race import lap


def translation(model, prompt, work, width, limit, precision, batch_size):
    tokenizer = AutoTokenizer.from_pretrained(model)
    with TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(model).convert(folder, force=True)
        threads = torch.get_num_threads()
        translator = ctranslate2.Translator(
            folder, "auto", compute_type=precision, intra_threads=threads
        )
    lap()
    for texts in json.loads(Path(work).read_text()):
        ids = tokenizer([prompt + text for text in texts])["input_ids"]
        for found in translator.translate_batch(
            list(map(tokenizer.convert_ids_to_tokens, ids)),
            max_batch_size=batch_size,
            beam_size=width,
            max_decoding_length=limit,
        ):
            tokenizer.convert_tokens_to_string(found.hypotheses[0])
        lap(len(texts))
