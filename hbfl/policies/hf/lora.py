"""LoRA adapters inside a Hugging Face model. They stay apart from its weights, in which bf16
would round them away."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D
lazy import peft


def rank_of(weights: dict[str, Tensor]) -> int | None:
    return next((len(weight) for name, weight in weights.items() if ".lora_A." in name), None)


def adapter_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: weight for name, weight in weights.items() if ".lora_" in name}


def base_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """By their names in a model without adapters."""
    return {n.replace(".base_layer", ""): w for n, w in weights.items() if ".lora_" not in n}


def attach(model: Any, rank: int) -> None:
    """Freeze the model, and add float32 adapters to its linear layers."""
    # Named one by one, as peft's "all-linear" also takes the stacked weights of experts.
    head = model.get_output_embeddings()
    layers = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear | Conv1D) and module is not head
    }
    transposed = any(isinstance(layer, Conv1D) for layer in layers.values())
    config = peft.LoraConfig(
        r=rank, lora_alpha=4 * rank, target_modules=list(layers), fan_in_fan_out=transposed
    )
    training = model.training
    peft.inject_adapter_in_model(config, model).train(training)
    for name, weight in model.named_parameters():
        if ".lora_" in name:
            weight.data = weight.data.float()


def merged_weights(model: Any) -> dict[str, Tensor]:
    weights, noise = base_weights(model.state_dict()), torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, layer in _adapted(model).items():
            base = weights[f"{name}.weight"]
            merged = (base + layer.get_delta_weight("default")).cpu()
            rounded = base.dtype == torch.bfloat16
            weights[f"{name}.weight"] = round_stochastically(merged, noise) if rounded else merged
    return weights


def round_stochastically(weight: Tensor, noise: torch.Generator) -> Tensor:
    """To bf16, without bias: rounding to the nearest value would undo a small update."""
    low_bits = torch.randint(1 << 16, weight.shape, dtype=torch.int32, generator=noise)
    return ((weight.view(torch.int32) + low_bits) & -(1 << 16)).view(torch.float32).bfloat16()


def merge(model: Any) -> None:
    for name, layer in _adapted(model).items():
        layer.merge()
        model.set_submodule(name, layer.base_layer)
    del model.peft_config


def export(model: Any, base: str, folder: Path) -> None:
    """For `peft.PeftModel.from_pretrained`, on top of the model `base`."""
    config = model.peft_config["default"]
    config.base_model_name_or_path, config.inference_mode = base, True
    config.save_pretrained(folder)
    weights = adapter_weights(model.state_dict())
    named = {f"base_model.model.{n.replace('.default', '')}": w for n, w in weights.items()}
    save_file(named, folder / "adapter_model.safetensors")


def _adapted(model: Any) -> dict[str, Any]:
    return {name: module for name, module in model.named_modules() if hasattr(module, "base_layer")}
