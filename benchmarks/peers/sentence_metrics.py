"""sacrebleu, sentence by sentence."""

import json
from pathlib import Path

import sacrebleu

from benchmarks.race import lap


def rewards(work, metric):
    batches = json.loads(Path(work).read_text())
    scorer = sacrebleu.BLEU(effective_order=True) if metric == "bleu" else sacrebleu.CHRF()
    lap()
    for batch in batches:
        for _, text, reference in batch:
            scorer.sentence_score(text, [reference])
        lap(len(batch))
