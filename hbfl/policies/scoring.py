"""log p_tau(y | x) with its gradient, in memory that does not grow with the batch."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from hbfl.data.tokens import Tokens
from hbfl.kernels.recompute import MICRO_BATCH_TOKENS, Recompute, micro_batches
from hbfl.kernels.softmax import chosen_log_probs
from hbfl.policies.base import Policy


def token_log_probs(
    policy: Policy, source: Tokens, rows: Tensor, target: Tokens, temperature: float = 1.0
) -> Tensor:
    """[real tokens], for targets [N, T] of the sources at the ascending `rows` [N]."""
    logits, predicting = policy.logits(policy.encode(source), rows, target)
    return chosen_log_probs(logits, predicting, target.ids[target.mask], temperature)


def log_probs(
    policy: Policy,
    source: Tokens,
    rows: Tensor,
    target: Tokens,
    temperature: float = 1.0,
    known: Tensor | None = None,
) -> Tensor:
    """log p_tau(y | x) [N] of each target, given the source at `rows` [N].

    A large batch is split into micro-batches, whose graphs the backward pass builds one by one.
    If the values are `known`, as they are from sampling, that is the only pass.
    """
    keys = torch.cat([rows[:, None], target.ids.masked_fill(~target.mask, -1)], dim=1)
    distinct, copies = keys.unique(dim=0, return_inverse=True)  # sorted: like targets are adjacent
    rows, target = distinct[:, 0], Tokens(distinct[:, 1:].clamp(min=0), distinct[:, 1:] >= 0)

    def score(chunk: Tensor) -> Tensor:
        sources, owners = rows[chunk].unique_consecutive(return_inverse=True)
        part = target.rows(chunk)
        values = token_log_probs(policy, source.rows(sources), owners, part, temperature)
        return values.new_zeros(part.mask.shape).masked_scatter(part.mask, values).sum(1)

    read = source.lengths[rows]
    if policy.shares_sources(source.ids.shape[1] + target.ids.shape[1]):
        read = (read - policy.frame) / rows.bincount()[rows]
    sizes = target.lengths + read
    limit = policy.micro_batch_tokens or MICRO_BATCH_TOKENS["cuda" if rows.is_cuda else "cpu"]
    chunks = micro_batches(sizes, limit)
    if len(chunks) == 1 or not torch.is_grad_enabled():
        return torch.cat(list(map(score, chunks)))[copies]
    if known is None:
        with torch.no_grad():
            values = torch.cat(list(map(score, chunks)))
    else:
        values = known.new_empty(len(rows)).scatter_(0, copies, known)
    weights = [weight for weight in policy.parameters() if weight.requires_grad]
    defer: Callable[..., Tensor] = Recompute.apply
    return torch.cat([defer(values[c], partial(score, c), *weights) for c in chunks])[copies]
