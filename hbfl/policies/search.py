"""Beam search, of which greedy decoding is the width-one case."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from hbfl.data.tokens import Tokens
from hbfl.kernels.linear import inference
from hbfl.kernels.topk import topk
from hbfl.policies.base import Policy, SearchRules, output_limits, steps_between_checks


@inference()
def beam_search(
    policy: Policy,
    source: Tokens,
    width: int,
    max_length_ratio: float | None = None,
    n_best: int = 1,
) -> list[list[list[int]]]:
    """For each source, the `n_best` outputs found with the highest length-normalised score.

    An output is finished when it ends among the `width` best continuations. A source leaves the
    batch once enough finished outputs are at least as good as its best live one is so far.
    """
    rules, stops = policy.search_rules(), 1 + len(policy.other_stops)
    limits = output_limits(policy, source.lengths, max_length_ratio)
    steps, interval = int(limits.max()), steps_between_checks(limits.device)
    finished = _Finished(len(limits), width if rules.fills_beam else n_best, steps, limits.device)
    decoder = policy.decoder(policy.encode(source), width, steps)
    live = torch.arange(len(limits), device=limits.device)
    scores = torch.zeros(len(live), 1, device=live.device)  # [live, beams]
    history = live.new_zeros(len(live), 0)  # [live * beams, length]

    for length in range(1, steps + 1):
        logits = decoder.step(history[:, -1] if length > 1 else None)
        log_p = _next_scores(policy, rules, logits, history, greedy=width == 1)
        scores, parents, tokens = _continuations(log_p, scores, width, stops)
        outputs = torch.cat([history[parents], tokens[:, :, None]], dim=2)
        ends = policy.is_stop(tokens) | (limits[live, None] <= length)
        norm = (length + rules.forced) ** rules.length_penalty
        ranks = (scores / norm).where(ends, -torch.inf)
        to_beat = finished.add(live, ranks[:, :width], outputs[:, :width])

        scores, kept = scores.masked_fill(ends, -torch.inf).topk(min(width, scores.shape[1]))
        if rules.early_stopping == "never" and rules.length_penalty > 0:
            norm = (limits[live] + rules.forced) ** rules.length_penalty
        going = scores[:, 0] / norm > to_beat
        if rules.early_stopping is True or width == 1:
            going &= to_beat.isinf()
        scores = scores.where(going[:, None], -torch.inf)
        parents, outputs = parents.gather(1, kept), outputs.take_along_dim(kept[:, :, None], 1)
        if length % interval == 0:
            live, scores, parents, outputs = (x[going] for x in (live, scores, parents, outputs))
            if not len(live):
                break
        decoder.select(parents.flatten())
        history = outputs.flatten(0, 1)
    return [ranked[:n_best] for ranked in finished.outputs()]


def _next_scores(
    policy: Policy, rules: SearchRules, logits: Tensor, history: Tensor, greedy: bool
) -> Tensor:
    """`generate` processes logits in greedy search, and log-probabilities in beam search."""
    scores = logits.float()
    if not greedy and (rules.process or not rules.renormalize):
        scores = scores.log_softmax(1)
    scores = policy.ban(rules.process(history, scores) if rules.process else scores)
    return scores.log_softmax(1) if greedy or rules.renormalize else scores


class _Finished:
    """Each source's best finished outputs so far, the best first."""

    def __init__(self, sources: int, n_best: int, steps: int, device: torch.device) -> None:
        self.scores = torch.full((sources, n_best), -torch.inf, device=device)
        self.ids = torch.full((sources, n_best, steps), -1, device=device)

    def add(self, live: Tensor, scores: Tensor, outputs: Tensor) -> Tensor:
        """Returns the score [live] that another output would have to beat."""
        _, n_best, steps = self.ids.shape
        ids = torch.cat([self.ids[live], pad(outputs, (0, steps - outputs.shape[2]), value=-1)], 1)
        scores, order = torch.cat([self.scores[live], scores], 1).sort(descending=True, stable=True)
        self.scores[live] = scores[:, :n_best]
        self.ids[live] = ids.take_along_dim(order[:, :n_best, None], 1)
        return scores[:, n_best - 1]

    def outputs(self) -> list[list[list[int]]]:
        found = self.ids.masked_fill(self.scores.isinf()[:, :, None], -1).tolist()
        return [[[t for t in ids if t >= 0] for ids in ranked if ids[0] >= 0] for ranked in found]


def _continuations(
    log_p: Tensor, scores: Tensor, width: int, stops: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Each source's best next steps: their score, parent row and token [live, count].

    A beam has `stops` ways to end, so `width` of its continuations and those are always enough.
    """
    sources, beams = scores.shape
    values, tokens = topk(log_p, width + stops)
    totals = (values + scores.view(-1, 1)).view(sources, -1)
    scores, index = totals.topk(min((1 + stops) * width, totals.shape[1]))
    first_rows = beams * torch.arange(sources, device=index.device)[:, None]
    return scores, first_rows + index // tokens.shape[1], tokens.view(sources, -1).gather(1, index)
