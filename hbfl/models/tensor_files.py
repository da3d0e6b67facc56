"""Files of tensors and plain types. Reading one runs no code, and checks every byte."""

import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from hbfl.io import UserError
from hbfl.io.writing import atomic

_MALFORMED = pickle.PickleError, zipfile.BadZipFile, RuntimeError, EOFError, OSError, ValueError


def write_tensors(path: Path, content: object) -> None:
    with atomic(path) as draft, draft.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:  # which hides a full disk
            raise error.__context__ or error from None


def read_tensors(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # PyTorch writes checksums, but does not read them
                raise zipfile.BadZipFile
        return torch.load(path, map_location="cpu", weights_only=True)
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except _MALFORMED as error:
        raise damaged(path) from error


def peek(path: Path) -> dict[str, Any]:
    """The content without reading its tensors, or nothing: `read_tensors` names any fault."""
    try:
        content = torch.load(path, map_location="meta", weights_only=True, mmap=True)
    except Exception:
        return {}
    return content if isinstance(content, dict) else {}


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged, or is not an hbfl checkpoint.")


def saved_part[T](folder: Path | None, number: int, compute: Callable[[], T]) -> T:
    """One part of a long job, which is computed unless an interrupted run left it in `folder`."""
    if folder is None:
        return compute()
    path = folder / f"part-{number}.pt"
    result: T = read_tensors(path) if path.exists() else compute()
    if not path.exists():
        write_tensors(path, result)
    return result
