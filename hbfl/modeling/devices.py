"""Which device there is to compute on, and what it can do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from hbfl.runs.console import warn
from hbfl.runs.errors import UserError


def usable_accelerator(wanted: str) -> str:
    """Lightning would take any GPU that the driver lists, and fail at its first use."""
    if wanted not in ("auto", "gpu", "cuda") or not (problem := _gpu_problem()):
        return wanted
    if wanted != "auto":
        raise UserError(problem)
    _warn_once(f"{problem} Running on the CPU.")
    return "cpu"


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return str(device)


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN builds a plan for each shape, and nearly every batch of sentences has a new one."""
    enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(enabled)


def _gpu_problem() -> str | None:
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


_warn_once = cache(warn)
