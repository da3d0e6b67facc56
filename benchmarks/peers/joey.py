"""Joey NMT's GRU model, loss and search. It gets batches of like length, as ready-made ids."""

import json
from pathlib import Path
from types import SimpleNamespace

import torch
from joeynmt.batch import Batch
from joeynmt.config import _check_special_symbols
from joeynmt.model import build_model
from joeynmt.search import search
from joeynmt.vocabulary import Vocabulary
from sentencepiece import SentencePieceProcessor
from torch.nn.utils.rnn import pad_sequence

from benchmarks.race import lap

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
PAD, BOS, EOS = 1, 2, 3


def _model(subwords, sizes):
    symbols = SimpleNamespace(**_check_special_symbols({}))
    vocabulary = Vocabulary(list(map(str, range(4, len(subwords)))), symbols)
    side = {
        "type": "recurrent",
        "rnn_type": "gru",
        "hidden_size": sizes["hidden"],
        "embeddings": {"embedding_dim": sizes["embedding"], "dropout": 0.1},
    }
    decoder = side | {"attention": "bahdanau", "init_hidden": "bridge", "hidden_dropout": 0.1}
    config = {"encoder": side, "decoder": decoder, "tied_embeddings": True}
    return build_model(config, vocabulary, vocabulary).to(DEVICE)


def _batch(sources, targets=None):
    """From hbfl's ids, whose last is its own end marker."""

    def pad(rows, *start):
        return pad_sequence([torch.tensor([*start, *ids[:-1], EOS]) for ids in rows], True, PAD)

    lengths, rows = torch.tensor(list(map(len, sources))), torch.arange(len(sources))
    batch = Batch(
        pad(sources), lengths, None, targets and pad(targets, BOS), None, rows, DEVICE, PAD, EOS
    )
    batch.sort_by_src_length()
    return batch


def gru_training(bpe, sizes, work):
    model = _model(SentencePieceProcessor(bpe), sizes).train()
    model.loss_function = ("crossentropy", 0.0)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)
    batches = [_batch(*batch) for batch in json.loads(Path(work).read_text())]
    lap()
    for batch in batches:
        (model(return_type="loss", **vars(batch))[0] / batch.ntokens).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        lap(batch.ntokens)


def gru_search(bpe, sizes, work, width, ratio, batch_size):
    subwords = SentencePieceProcessor(bpe)
    model = _model(subwords, sizes).eval()
    lap()
    for texts in json.loads(Path(work).read_text()):
        ids = sorted(subwords.encode(texts, add_eos=True), key=len)
        for start in range(0, len(ids), batch_size):
            rows = ids[start : start + batch_size]
            limit = int(ratio * len(rows[len(rows) // 2]) + 10)  # hbfl's limit is per sentence
            with torch.no_grad():
                found = search(model, _batch(rows), limit, width, 1.0, min_output_length=limit)
            subwords.decode(found[0].tolist())
        lap(len(texts))
