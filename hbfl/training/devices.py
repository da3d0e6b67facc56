"""Which device there is to compute on, and what it can do."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch

from hbfl.io import UserError
from hbfl.kernels.linear import cpu_has, int8_inference
from hbfl.runs import say, warn
lazy from hbfl.training.trainer import make_trainer


def find_device(accelerator: str = "auto", **hardware: Any) -> torch.device:
    """The device that Lightning's `accelerator` and `devices` options select, told to the user."""
    only_cpu = accelerator == "cpu" or (
        accelerator == "auto" and not torch.accelerator.is_available()
    )
    if only_cpu and not hardware:
        device = torch.device("cpu")
    else:
        device = make_trainer({"accelerator": accelerator, **hardware}).strategy.root_device
    if accelerator == "auto" and (problem := gpu_problem()):
        warn(f"{problem} Running on the CPU.")
    say(f"Device: {describe_device(device)}")
    return device


def usable_accelerator(wanted: str) -> str:
    """Lightning would take any GPU that the driver lists, and fail at its first use."""
    if wanted not in ("auto", "gpu", "cuda") or not (problem := gpu_problem()):
        return wanted
    if wanted != "auto":
        raise UserError(problem)
    return "cpu"


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return str(device)


def fastest_precision(device: torch.device) -> str:
    """bf16 mixed precision where the hardware has it, and else float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and cpu_has("avx512_bf16")
    return "bf16-mixed" if native else "32-true"


def autocast(device: torch.device, precision: object) -> AbstractContextManager[None]:
    """Lower precision outside a trainer: Lightning's names, auto, or for inference int8."""
    if precision == "int8":
        if device.type == "cpu":
            return int8_inference()
        precision = "auto"  # on a GPU, bf16 is the faster
    chosen = fastest_precision(device) if precision == "auto" else str(precision)
    return torch.autocast(device.type, torch.bfloat16, enabled="bf16" in chosen)


def gpu_problem() -> str | None:
    """Why torch cannot use this machine's NVIDIA GPU, if it has one."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if torch.version.cuda is None:
        if hidden or not Path("/dev/nvidiactl").exists():
            return None
        return "This PyTorch is built without CUDA: for the GPU, install a CUDA build of it."
    if not torch.cuda.device_count():
        return None
    try:
        torch.cuda.init()
        built = [int(arch[3:].rstrip("af")) for arch in torch.cuda.get_arch_list() if "sm_" in arch]
        major, minor = torch.cuda.get_device_capability()
        if 10 * major + minor >= min(built, default=0):
            return None
        reason = "the GPU is older than this build supports"
    except RuntimeError as error:
        reason = str(error).partition(". ")[0].partition("\n")[0]
    return (
        f"PyTorch, built for CUDA {torch.version.cuda}, cannot use the GPU ({reason}). Update the "
        "driver, or install a PyTorch build for an older CUDA: at most what nvidia-smi shows."
    )
