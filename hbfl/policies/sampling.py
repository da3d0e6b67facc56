"""Drawing translations from p_tau = softmax(o / tau)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hbfl.data.lengths import by_length
from hbfl.data.tokens import Tokens
from hbfl.kernels.linear import inference
from hbfl.policies.base import Policy, output_limits, steps_between_checks
from hbfl.runs import track


class Samples(NamedTuple):
    """k samples per source, those of one source next to each other."""

    tokens: Tokens  # [B k, T], up to and including EOS unless the length limit came first
    log_probs: Tensor  # [B k]


@inference()
def sample(
    policy: Policy, source: Tokens, k: int, temperature: float, ratio: float | None = None
) -> Samples:
    """Ancestral sampling from the whole distribution.

    Finished samples leave the batch. On a CPU, samples that agree so far share a decoder row.
    """
    limits = output_limits(policy, source.lengths, ratio).repeat_interleave(k)
    steps, interval = int(limits.max()), steps_between_checks(limits.device)
    ids = limits.new_zeros(len(limits), steps)
    chances = torch.ones_like(ids, dtype=torch.float32)
    decoder = policy.decoder(policy.encode(source), k, steps)

    live = torch.arange(len(limits), device=limits.device)
    row, ended, previous = live // k, torch.zeros_like(live, dtype=torch.bool), None
    for step in range(steps):
        p = policy.ban(decoder.step(previous).float() / temperature).softmax(1)
        previous = tokens = _draw(p, k)[row, live % k]
        ids[live, step], chances[live, step] = tokens, p[row, tokens]
        ended |= policy.is_stop(tokens) | (limits[live] <= step + 1)
        if step % interval:
            continue
        going = (~ended).nonzero().squeeze(1)
        if not len(going):
            break
        live, row, tokens, ended = live[going], row[going], tokens[going], ended[going]
        branch, branches = (tokens, p.shape[1]) if interval == 1 else (live % k, k)
        paths, row = (row * branches + branch).unique(return_inverse=True)
        decoder.select(paths // branches)
        previous = torch.empty_like(paths).scatter_(0, row, tokens)

    eos = policy.is_stop(ids)
    mask = (eos.cumsum(1) == eos) & (torch.arange(steps, device=ids.device) < limits[:, None])
    return Samples(Tokens(ids, mask).trimmed(), chances.where(mask, 1).log().sum(1))


def sample_texts(policy: Policy, sources: Sequence[str], temperature: float) -> list[str]:
    """One sampled translation of each source."""
    policy.disable_dropout()
    ids = policy.tokenize_sources(sources)
    texts: dict[int, str] = {}
    for rows in track(by_length(list(map(len, ids)), 4000), "Sampling translations"):
        source = Tokens.pad([ids[row] for row in rows], policy.device)
        drawn = sample(policy, source, 1, temperature).tokens.unpad()
        texts.update(zip(rows, policy.detokenize(drawn), strict=True))
    return [texts[row] for row in range(len(sources))]


def _draw(p: Tensor, count: int) -> Tensor:
    """`count` indices per row, by inverse CDF: far faster than torch.multinomial on wide rows."""
    cdf = p.cumsum(1)
    points = (1 - torch.rand(len(p), count, device=p.device)) * cdf[:, -1:]  # above 0: p > 0
    return torch.searchsorted(cdf, points).clamp(max=p.shape[1] - 1)
