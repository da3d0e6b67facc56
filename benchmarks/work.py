"""Inputs for the races. This runs in a process of its own, so that the driver stays small."""

import json
from pathlib import Path
from random import Random

import numpy as np
import torch
import transformers

from hbfl.data.adaptation import AdaptationDataModule
from hbfl.data.batching import TokenBatches
from hbfl.data.corpus import Corpus, ParallelFiles
from hbfl.feedback.read import read_ratings
from hbfl.io.writing import write_lines
from hbfl.models.subwords import Subwords
from hbfl.policies import HfPolicy


def _corpus(data, *names):
    return Corpus.of(ParallelFiles([Path(data, name) for name in names], "de", "en"))


def _write(path, value):
    Path(path).write_text(json.dumps(value))


def marian(folder, tokenizer):
    """Random weights at the size of opus-mt-de-en. No sentence ends, and no samples agree."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer)
    sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.MarianConfig(
        vocab_size=58101,
        d_model=512,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=tokenizer.pad_token_id,
        decoder_start_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
        forced_eos_token_id=None,
        **{f"{side}_{name}": v for side in ("encoder", "decoder") for name, v in sizes.items()},
    )
    torch.manual_seed(0)
    model = transformers.MarianMTModel(config)
    model.final_logits_bias[0, [tokenizer.pad_token_id, tokenizer.eos_token_id]] = -1e4
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def prompt(model, work):
    _write(work, HfPolicy.pretrained(model, "de", "en").prompt)


def rl_step(data, model, work):
    """The batches that `hbfl train` draws from the files written here, in its order."""
    corpus = _corpus(data, "iwslt14-deen/train")
    references = dict(zip(corpus.sources[:20_000], corpus.references, strict=False))
    sources, folder = list(references), Path(work).parent
    for name, count in ("train", len(sources)), ("test", 2):
        write_lines(folder / f"{name}.de", sources[:count])
        write_lines(folder / f"{name}.en", [references[x] for x in sources[:count]])
    policy = HfPolicy.pretrained(model, "de", "en")
    sizes = {"batch_size": 20, "max_tokens": 48 + policy.frame, "seed": 1}
    batches = AdaptationDataModule(sources, [], policy.source_ids, **sizes).batches
    texts = [[sources[row] for row in rows] for rows in batches]
    _write(work, [[batch, [references[x] for x in batch]] for batch in texts])


def sentences(data, work, size, model=None, limit=None):
    """Distinct test sentences within `limit` tokens, `size` to a lap, after a few to warm up on."""
    texts = list(dict.fromkeys(_corpus(data, "iwslt14-deen/tst2010").sources))
    if model:
        ids = HfPolicy.pretrained(model, "de", "en").source_ids(texts)
        texts = [text for text, tokens in zip(texts, ids, strict=True) if len(tokens) <= limit]
    Random(0).shuffle(texts)
    _write(work, [texts[-8:], *(texts[i : i + size] for i in range(0, len(texts), size))])


def gru(data, bpe, vocabulary, work):
    corpus = _corpus(data, "wmt-train-slice/europarl", "wmt-train-slice/mixed")
    subwords = Subwords.learn(corpus.sources + corpus.references, vocabulary)
    Path(bpe).write_bytes(subwords.model)
    sides = subwords.encode(corpus.sources), subwords.encode(corpus.references)
    lengths = np.array([list(map(len, side)) for side in sides]).max(0)
    batches = TokenBatches(np.flatnonzero(lengths <= 100), lengths, 2000, None, seed=1)
    _write(work, [[[side[row] for row in rows] for side in sides] for rows in batches])


def rewards(data, work):
    """Batches of 100: five distinct system outputs for each of 20 sources, as in an RL step."""
    table = read_ratings(Path(data, "wmt17-da-deen/ratings.csv.gz")).table
    table = table[["source", "translation", "reference"]].drop_duplicates(["source", "translation"])
    table = table.groupby("source").filter(
        lambda rows: len(rows) >= 5 and rows["reference"].nunique() == 1
    )
    rows = table.groupby("source").head(5).sort_values("source").to_numpy().tolist()
    _write(work, [rows[start : start + 100] for start in range(0, len(rows), 100)])


def generated_corpus(data, prefix, pairs):
    """Generated text: each line is a real one of the WMT slices, with a number to make it new."""
    corpus = _corpus(data, "wmt-train-slice/europarl", "wmt-train-slice/mixed")
    for language, lines in ("de", corpus.sources), ("en", corpus.references):
        numbered = (f"{lines[row % len(lines)]} {row}" for row in range(pairs))
        write_lines(Path(f"{prefix}.{language}"), numbered)
