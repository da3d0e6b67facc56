"""Where each family keeps the parts of a Transformer."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn.functional import embedding

from hbfl.kernels.elementwise import gelu_tanh, rms_norm
from hbfl.kernels.linear import joint_linear

Map = Callable[[Tensor], Tensor]


class Attention(NamedTuple):
    norm: Map
    query: Map
    key: Map
    value: Map
    output: Map
    heads: int
    scale: float
    groups: int = 1  # of query heads to a key head
    rotary: bool = False
    head_norms: tuple[Map, Map] | None = None  # of queries and keys


class Layer(NamedTuple):
    self_attention: Attention
    cross: Attention | None
    ffn_norm: Map
    ffn: Map


class Stack(NamedTuple):
    """An encoder or a decoder."""

    embed: Callable[[Tensor, Tensor], Tensor]  # from ids and their positions
    layers: list[Layer]
    pre_norm: bool
    final_norm: Map
    position_bias: Callable[[int], Tensor] | None = None  # for n positions, [heads, n, n]
    rotary: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None  # positions to cos and sin


def _t5(stack: Any) -> Stack:
    config = stack.config

    def norm(module: Any) -> Map:
        return lambda x: rms_norm(x, module.weight, module.variance_epsilon)

    def attention(part: Any, a: Any) -> Attention:
        return Attention(norm(part.layer_norm), a.q, a.k, a.v, a.o, a.n_heads, scale=1.0)

    def layer(parts: Any) -> Layer:
        dense = parts[-1].DenseReluDense
        act = gelu_tanh if config.dense_act_fn == "gelu_new" else dense.act

        def ffn(x: Tensor) -> Any:
            if not config.is_gated_act:
                return dense.wo(act(dense.wi(x)))
            gate, values = joint_linear(x, dense.wi_0, dense.wi_1).chunk(2, dim=1)
            return dense.wo(act(gate) * values)

        cross = attention(parts[1], parts[1].EncDecAttention) if stack.is_decoder else None
        own = attention(parts[0], parts[0].SelfAttention)
        return Layer(own, cross, norm(parts[-1].layer_norm), ffn)

    scale = config.d_model**-0.5 if stack.is_decoder and config.scale_decoder_outputs else 1.0
    return Stack(
        embed=lambda ids, _: stack.embed_tokens(ids),
        layers=[layer(block.layer) for block in stack.block],
        pre_norm=True,
        final_norm=lambda x: norm(stack.final_layer_norm)(x) * scale,
        position_bias=lambda n: stack.block[0].layer[0].SelfAttention.compute_bias(n, n)[0],
    )


def _bart_layer(layer: Any) -> Layer:
    def attention(norm: Any, a: Any) -> Attention:
        return Attention(norm, a.q_proj, a.k_proj, a.v_proj, a.out_proj, a.num_heads, a.scaling)

    cross = None
    if hasattr(layer, "encoder_attn"):
        cross = attention(layer.encoder_attn_layer_norm, layer.encoder_attn)
    return Layer(
        attention(layer.self_attn_layer_norm, layer.self_attn),
        cross,
        layer.final_layer_norm,
        lambda x: layer.fc2(layer.activation_fn(layer.fc1(x))),
    )


def _marian(stack: Any) -> Stack:
    def embed(ids: Tensor, positions: Tensor) -> Any:
        table = stack.embed_positions.weight
        return stack.embed_tokens(ids) * stack.embed_scale + embedding(positions, table)

    return Stack(embed, list(map(_bart_layer, stack.layers)), False, lambda x: x)


def _mbart(stack: Any) -> Stack:
    def embed(ids: Tensor, positions: Tensor) -> Any:
        placed = embedding(positions + stack.embed_positions.offset, stack.embed_positions.weight)
        return stack.layernorm_embedding(stack.embed_tokens(ids) + placed)

    return Stack(embed, list(map(_bart_layer, stack.layers)), True, stack.layer_norm)


def _m2m100(stack: Any) -> Stack:
    def embed(ids: Tensor, positions: Tensor) -> Any:
        placed = embedding(positions + stack.padding_idx + 1, stack.embed_positions.weights)
        return stack.embed_tokens(ids) + placed

    return Stack(embed, list(map(_bart_layer, stack.layers)), True, stack.layer_norm)


def _llama(stack: Any) -> Stack:
    def norm(module: Any) -> Map:
        return lambda x: rms_norm(x, module.weight, module.variance_epsilon)

    def layer(block: Any) -> Layer:
        a, mlp = block.self_attn, block.mlp

        def ffn(x: Tensor) -> Any:
            gate, values = joint_linear(x, mlp.gate_proj, mlp.up_proj).chunk(2, dim=1)
            return joint_linear(mlp.act_fn(gate) * values, mlp.down_proj)

        attention = Attention(
            norm(block.input_layernorm),
            *(a.q_proj, a.k_proj, a.v_proj, lambda x: joint_linear(x, a.o_proj)),
            heads=stack.config.num_attention_heads,
            scale=a.scaling,
            groups=a.num_key_value_groups,
            rotary=getattr(a, "use_rope", True),
            head_norms=(norm(a.q_norm), norm(a.k_norm)) if hasattr(a, "q_norm") else None,
        )
        return Layer(attention, None, norm(block.post_attention_layernorm), ffn)

    return Stack(
        embed=lambda ids, _: stack.embed_tokens(ids),
        layers=list(map(layer, stack.layers)),
        pre_norm=True,
        final_norm=norm(stack.norm),
        rotary=lambda positions: stack.rotary_emb(stack.norm.weight, positions),
    )


# By model type. NLLB is of the type m2m_100.
FAMILIES: dict[str, Callable[[Any], Stack]] = {
    "t5": _t5,
    "marian": _marian,
    "mbart": _mbart,
    "m2m_100": _m2m100,
    **dict.fromkeys(["llama", "mistral", "qwen2", "qwen3", "smollm3"], _llama),
}
