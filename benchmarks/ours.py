"""hbfl's side of each race."""

import json
import os
from pathlib import Path

import torch
from pytorch_lightning import Callback

from benchmarks.race import lap
from hbfl.data.corpus import Corpus
from hbfl.data.pretraining import Pairs
from hbfl.data.tokens import Tokens
from hbfl.models.subwords import Subwords
from hbfl.policies import GruPolicy, HfPolicy, translate
from hbfl.policies.module import Seq2SeqModule
from hbfl.rewards.ceilings import SentenceMetric
from hbfl.training.devices import autocast, find_device
from hbfl.training.optimization import Optimization
from hbfl.training.trainer import make_trainer

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # as the commands do


class TimedChrf(SentenceMetric):
    """A reward is called once a step, so this one times the steps of the real command."""

    def __call__(self, sources, translations):
        lap()
        return super().__call__(sources, translations)


def _gru(bpe, sizes):
    torch.manual_seed(0)
    return GruPolicy(Subwords(Path(bpe).read_bytes()), dropout=0.1, beam_size=1, **sizes)


def gru_training(bpe, sizes, work, precision):
    batches = json.loads(Path(work).read_text())

    class Laps(Callback):
        def on_train_start(self, *_):
            lap()

        def on_train_batch_end(self, trainer, module, output, batch, number):
            lap(int(batch.target.mask.sum()))

    options = {"max_epochs": 1, "gradient_clip_val": 1.0, "limit_val_batches": 0}
    trainer = make_trainer(options | {"precision": precision}, False, Laps())
    pairs = (Pairs(*map(Tokens.pad, batch)) for batch in batches)
    trainer.fit(Seq2SeqModule(_gru(bpe, sizes), Optimization(1e-4)), pairs)


def _translate(policy, work, width, ratio, precision):
    policy.to(find_device())
    lap()
    for texts in json.loads(Path(work).read_text()):
        with autocast(policy.device, precision):
            translate(policy, texts, width, ratio)
        lap(len(texts))


def gru_search(bpe, sizes, **options):
    policy = _gru(bpe, sizes).eval()
    policy.output_bias.data[policy.eos] = -1e4
    _translate(policy, **options)


def translation(model, limit, **options):
    policy = HfPolicy.pretrained(model, "de", "en")
    policy.max_length = limit  # the same for every sentence, as the peers have it
    _translate(policy, ratio=limit, **options)


def rewards(work, metric):
    batches = json.loads(Path(work).read_text())
    corpus = Corpus.of((x, reference) for batch in batches for x, _, reference in batch)
    reward = SentenceMetric(corpus, "en", metric)
    lap()
    for batch in batches:
        sources, texts, _ = zip(*batch, strict=True)
        reward(sources, texts)
        lap(len(texts))
