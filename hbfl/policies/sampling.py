"""Drawing from p_tau = softmax(o / tau), and scoring sequences under the same distribution."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hbfl.data.batching import Tokens, by_length
from hbfl.modeling.products import inference
from hbfl.policies.base import Memory, Policy, output_limits

_CHUNK_TOKENS = 800  # scored at a time: little padding, and logits that stay small


class Samples(NamedTuple):
    """k samples per source, those of one source next to each other."""

    tokens: Tokens  # [B k, T], up to and including EOS unless the length limit came first
    log_probs: Tensor  # [B k]
    entropy: Tensor  # the mean per sampled token


@torch.no_grad()
def sample(
    policy: Policy, memory: Memory, k: int, temperature: float, max_length_ratio: float = 2.0
) -> Samples:
    """Ancestral sampling from the whole distribution. Finished rows leave the batch."""
    limits = output_limits(policy, memory, max_length_ratio).repeat_interleave(k)
    ids = limits.new_zeros(len(limits), int(limits.max()))
    lengths = torch.zeros_like(limits)
    totals = torch.zeros(len(limits), device=limits.device)
    entropy = totals.new_zeros(())
    live = torch.arange(len(limits), device=limits.device)

    decoder = policy.decoder(memory)
    logits = decoder.step(None)[live // k]  # a source's samples share their first step
    decoder.select(live // k)
    for step in range(ids.shape[1]):
        log_p = (logits.float() / temperature).log_softmax(1)
        p = log_p.exp()
        tokens = _draw(p)
        ids[live, step] = tokens
        lengths[live] += 1
        totals[live] += log_p.gather(1, tokens[:, None]).squeeze(1)
        entropy -= (p * log_p).nansum()  # a banned token gives 0 * -inf
        going = ((tokens != policy.eos) & (limits[live] > step + 1)).nonzero().squeeze(1)
        if not len(going):
            break
        if len(going) < len(live):
            live, tokens = live[going], tokens[going]
            decoder.select(going)
        logits = decoder.step(tokens)

    mask = torch.arange(step + 1, device=ids.device) < lengths[:, None]
    return Samples(Tokens(ids[:, : step + 1], mask), totals, entropy / lengths.sum())


@inference()
def sample_texts(policy: Policy, sources: Sequence[str], temperature: float) -> list[str]:
    """One sampled translation of each source."""
    policy.disable_dropout()
    texts: dict[int, str] = {}
    ids = policy.tokenize_sources(sources)
    for rows in by_length(list(map(len, ids)), 4000):
        memory = policy.encode(Tokens.pad([ids[row] for row in rows], policy.device))
        drawn = sample(policy, memory, 1, temperature).tokens.unpad()
        texts.update(zip(rows, policy.detokenize(drawn), strict=True))
    return [texts[row] for row in range(len(sources))]


def _draw(p: Tensor) -> Tensor:
    """One index per row, by inverse CDF: far faster than torch.multinomial on wide rows."""
    cdf = p.cumsum(1)
    point = (1 - torch.rand_like(cdf[:, :1])) * cdf[:, -1:]  # above 0, so p = 0 is never drawn
    return torch.searchsorted(cdf, point).squeeze(1).clamp(max=p.shape[1] - 1)


def log_probs(
    policy: Policy, memory: Memory, rows: Tensor, target: Tokens, temperature: float = 1.0
) -> Tensor:
    """log p_tau(y | x) [N] of each target, given the source at `rows` [N], with its gradient.

    Equal targets of one source are scored once, and the rest in chunks of like length.
    """
    keys = torch.cat([rows[:, None], target.ids.masked_fill(~target.mask, -1)], dim=1)
    distinct, copies = keys.unique(dim=0, return_inverse=True)
    rows, target = distinct[:, 0], Tokens(distinct[:, 1:].clamp(min=0), distinct[:, 1:] >= 0)

    totals = torch.zeros(len(rows), device=rows.device)
    for chunk in map(rows.new_tensor, by_length(target.lengths.tolist(), _CHUNK_TOKENS)):
        part = target.rows(chunk)
        logits = policy.logits(memory, rows[chunk], part).float() / temperature
        surprise = torch.nn.functional.cross_entropy(logits, part.ids[part.mask], reduction="none")
        totals = totals.index_add(0, chunk.repeat_interleave(part.lengths), -surprise)
    return totals[copies]
