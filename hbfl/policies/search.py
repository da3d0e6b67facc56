"""Beam search, of which greedy decoding is the width-one case."""

from bisect import insort
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hbfl.data.batching import Tokens, by_length
from hbfl.policies.base import Memory, Policy, output_limits
from hbfl.runs.console import say, track, warn
from hbfl.runs.files import one_line

_BATCH_TOKENS = 6000  # source tokens times beams searched at a time


class Translations(NamedTuple):
    n_best: list[list[str]]  # for each source, the best first
    cut_sources: int  # longer than the model can read
    cut_outputs: int  # stopped by the length limit

    @property
    def texts(self) -> list[str]:
        return [ranked[0] for ranked in self.n_best]

    def report_cuts(self) -> None:
        if self.cut_sources:
            warn(f"Sources too long for the model, and so cut short: {self.cut_sources}")
        if self.cut_outputs:
            say(f"Outputs stopped by policy.max_length_ratio: {self.cut_outputs}")


def translate(
    policy: Policy,
    sources: Sequence[str],
    beam_size: int | None = None,
    max_length_ratio: float = 2.0,
    n_best: int = 1,
) -> Translations:
    """Translations of each source, in order. An empty source gets an empty translation."""
    if isinstance(sources, str):
        raise TypeError("sources must be a list of sentences, not one string.")
    width = beam_size or policy.beam_size
    distinct = list(dict.fromkeys(text for text in sources if text.strip()))
    whole = policy.source_ids(distinct) if distinct else []
    ids = policy.clip(whole)
    found: dict[str, list[str]] = {}
    cut_outputs = 0
    for rows in track(by_length(list(map(len, ids)), _BATCH_TOKENS // width), "Translating"):
        with torch.no_grad():
            memory = policy.encode(Tokens.pad([ids[row] for row in rows], policy.device))
        outputs = beam_search(policy, memory, width, max_length_ratio, n_best)
        for row, ranked in zip(rows, outputs, strict=True):
            found[distinct[row]] = [one_line(text).strip() for text in policy.detokenize(ranked)]
            cut_outputs += ranked[0][-1] != policy.eos
    cut_sources = sum(len(sequence) > policy.max_length for sequence in whole)
    return Translations([found.get(text, [""]) for text in sources], cut_sources, cut_outputs)


@torch.no_grad()
def beam_search(
    policy: Policy, memory: Memory, width: int, max_length_ratio: float = 2.0, n_best: int = 1
) -> list[list[list[int]]]:
    """For each source, the `n_best` outputs found with the highest mean token log-probability.

    An output is finished when it ends among the `width` best continuations. A source leaves the
    batch once `n_best` finished outputs are at least as good as its best live one is so far.
    """
    limits = output_limits(policy, memory, max_length_ratio)
    finished: list[list[tuple[float, list[int]]]] = [[] for _ in limits]
    to_beat = torch.full((len(limits),), -torch.inf, device=limits.device)
    live = torch.arange(len(limits), device=limits.device)
    scores = torch.zeros_like(to_beat)[:, None]  # [live, beams]
    history = live.new_zeros(len(live), 0)  # [live * beams, length]
    decoder = policy.decoder(memory)

    for length in range(1, int(limits.max()) + 1):
        logits = decoder.step(history[:, -1] if length > 1 else None)
        scores, parents, tokens = _continuations(logits, scores, 2 * width)
        at_limit = limits[live] <= length
        ends = (tokens == policy.eos) | at_limit[:, None]

        entering = (ends & (scores / length > to_beat[live, None]))[:, :width]
        for row, place in entering.nonzero().tolist():
            output = [*history[parents[row, place]].tolist(), int(tokens[row, place])]
            ranked = finished[live[row]]
            insort(ranked, (float(scores[row, place] / length), output), key=lambda item: -item[0])
            if len(ranked) >= n_best:
                to_beat[live[row]] = ranked[n_best - 1][0]

        scores, kept = scores.masked_fill(ends, -torch.inf).topk(min(width, scores.shape[1]))
        going = scores[:, 0] / length > to_beat[live]
        if not going.any():
            break
        parents, tokens = (part.gather(1, kept)[going].flatten() for part in (parents, tokens))
        live, scores = live[going], scores[going]
        if width > 1 or not going.all():
            decoder.select(parents)
        history = torch.cat([history[parents], tokens[:, None]], dim=1)
    return [[output for _, output in ranked[:n_best]] for ranked in finished]


def _continuations(logits: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each source's `count` best next steps: their score, parent row and token [live, count]."""
    sources, beams = scores.shape
    vocabulary = logits.shape[1]
    totals = logits.float().log_softmax(1).add_(scores.view(-1, 1)).view(sources, -1)
    scores, index = totals.topk(min(count, totals.shape[1]))
    first_rows = beams * torch.arange(sources, device=index.device)[:, None]
    return scores, first_rows + index // vocabulary, index % vocabulary
