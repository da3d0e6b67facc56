"""Errors that are no fault of hbfl's, told in one line."""

import errno
import re
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NoReturn

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from hbfl.io import UserError
from hbfl.runs.console import complain

_EXPECTED = UserError, HydraException, OmegaConfBaseException, OSError, MemoryError
# PyTorch raises a bare RuntimeError for some of these.
_FULL_GPU = re.compile(r"(CUDA|HIP|MPS)\b.*out of memory|CU(BLAS|DNN)_STATUS_ALLOC_FAILED")
_FULL_RAM = re.compile("DefaultCPUAllocator")


def is_expected(error: Exception) -> bool:
    lacks_memory = any(pattern.search(str(error)) for pattern in (_FULL_GPU, _FULL_RAM))
    return isinstance(error, _EXPECTED) or lacks_memory


def fail(error: Exception, keys: Iterable[str] = ()) -> NoReturn:
    """`keys` are the settings that an unknown one may have been meant for."""
    message = explain(error)
    if (unknown := re.match(r"Unknown setting (\S+)\.", message)) and (
        meant := _closest(unknown[1], list(keys))
    ):
        message = f"{unknown[0]} Did you mean {' or '.join(meant)}?"
    complain(f"Error: {message}")
    sys.exit(1)


def _closest(key: str, keys: list[str]) -> list[str]:
    """A slip of the pen, or the right name in the wrong section."""
    name = key.rpartition(".")[2]
    misplaced = [other for other in keys if other.rpartition(".")[2] == name and other != key]
    return (
        get_close_matches(key, keys, 1, 0.9)
        or misplaced[:3]
        or get_close_matches(key, keys, 1, 0.75)
    )


def explain(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if _FULL_GPU.search(str(error)):
        return (
            "The GPU is out of memory. Stop other programs on it (nvidia-smi lists them), or "
            "choose a free one with CUDA_VISIBLE_DEVICES. In training, policy.lora=16 needs less."
        )
    if isinstance(error, MemoryError) or _FULL_RAM.search(str(error)):
        return "There is not enough memory for this job."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"Cannot write {error.filename or 'a temporary file or a log'}: {error.strerror}."
    if isinstance(error, OverrideParseException):
        return f"Cannot parse {error.override}. Settings are key=value, with no space at the =."
    if isinstance(error, MissingConfigException) and error.options:
        return f"There is no {error.missing_cfg_file}. Choose from: {', '.join(error.options)}."
    if unknown := re.match(r"Could not override '(.+?)'\.", first_line):
        if unknown[1] == "experiment":
            return "Experiments need a plus sign: +experiment=NAME."
        if "trainer." in unknown[1]:
            return f"{unknown[1]} has no default. If Lightning has it, write +{unknown[1]}."
        return f"Unknown setting {unknown[1]}. --help lists the settings."
    if first_line.startswith("Ambiguous value"):
        return f"{first_line}: add -m to sweep over it, or quote it."
    return " ".join(str(error).split()) if isinstance(error, UserError) else first_line
