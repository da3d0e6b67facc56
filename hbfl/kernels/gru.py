"""GRU steps on batches that shrink as their sequences end."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hbfl.kernels.linear import compute_dtype, linear, pack, packed_linear, weight_gradient


def gru_update(inputs: Tensor, recurrent: Tensor, hidden: Tensor) -> Tensor:
    """The next state [N, H], from W x + b and U h + b, each [N, 3 H] in PyTorch's gate order."""
    sizes = [2 * hidden.shape[1], hidden.shape[1]]
    (x_gates, x_new), (h_gates, h_new) = inputs.split(sizes, 1), recurrent.split(sizes, 1)
    reset, keep = (x_gates + h_gates).float().sigmoid().chunk(2, 1)
    return torch.addcmul(x_new, reset, h_new).tanh().lerp(hidden, keep)


def run_bidirectional(gru: nn.GRU, inputs: PackedSequence) -> PackedSequence:
    """What the one-layer `gru` gives. Its own CPU kernel has small products, and slow ones."""
    if not inputs.data.is_cpu:
        outputs: PackedSequence = gru(inputs)[0]
        return outputs
    directions = []
    for order, (w_input, w_hidden, b_input, b_hidden) in zip((1, -1), gru.all_weights, strict=True):
        steps = linear(inputs.data, w_input, b_input).split(inputs.batch_sizes.tolist())
        from_hidden, states = stepwise(w_hidden, b_hidden), []
        hidden = torch.zeros(0, gru.hidden_size)
        for step in steps[::order]:
            if len(step) != len(hidden):  # sequences have ended or, going backwards, begun
                hidden = nn.functional.pad(hidden, (0, 0, 0, len(step) - len(hidden)))
            states.append(hidden := gru_update(step, from_hidden(hidden), hidden))
        directions.append(torch.cat(states[::order]))
    return inputs._replace(data=torch.cat(directions, dim=1))


def stepwise(weight: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
    """A linear map for one pass of a recurrence, which applies it at every step.

    Its gradient is one large product at the end, rather than a small one and a sum at each step.
    """
    if not torch.is_grad_enabled():
        return partial(linear, weight=weight, bias=bias)
    tape = _Tape(weight, bias)
    handle = _AllSteps.apply(tape, weight, bias)
    return partial(_Step.apply, tape, handle)


class _Tape:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.dtype = compute_dtype(weight)
        self.forward, self.backward = pack(weight, self.dtype), pack(weight.T, self.dtype)
        self.bias = bias
        self.steps: list[tuple[Tensor, Tensor]] = []  # each input, and its output's gradient


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tape: _Tape, handle: Tensor, x: Tensor) -> Tensor:
        ctx.tape = tape
        ctx.save_for_backward(x)
        return packed_linear(x, tape.forward, tape.bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        ctx.tape.steps.append((ctx.saved_tensors[0], grad))
        return None, grad.new_zeros(()), packed_linear(grad, ctx.tape.backward)


class _AllSteps(torch.autograd.Function):
    """Every step takes this one's output, so its backward pass comes after all of theirs."""

    @staticmethod
    def forward(ctx: Any, tape: _Tape, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.tape = tape
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[None, Tensor, Tensor | None]:
        tape = ctx.tape
        inputs, grads = (torch.cat(part).to(tape.dtype) for part in zip(*tape.steps, strict=True))
        tape.steps.clear()
        return None, weight_gradient(grads, inputs), None if tape.bias is None else grads.sum(0)
