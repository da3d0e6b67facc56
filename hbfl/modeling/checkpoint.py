"""Self-contained checkpoints. They hold tensors and plain types, so loading one runs no code."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn

from hbfl.modeling.migrations import MIGRATIONS
from hbfl.runs.cache import digest_texts
from hbfl.runs.errors import UserError
from hbfl.runs.files import atomic

FORMAT = len(MIGRATIONS) + 1


class Blueprint(NamedTuple):
    """All that a model needs besides its weights."""

    settings: dict[str, Any]
    files: dict[str, bytes]

    def digest(self) -> str:
        return digest_texts([str(self.settings), *(raw.hex() for raw in self.files.values())])


class Storable(nn.Module, ABC):
    kind: ClassVar[str]
    architecture: ClassVar[str]
    blueprint: Blueprint
    languages: list[str] | None = None  # source and target, where they are known

    @classmethod
    @abstractmethod
    def restore(cls, blueprint: Blueprint, weights: dict[str, Tensor]) -> Self: ...

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def stored_weights(self) -> dict[str, Tensor]:
        return self.state_dict()

    def save(self, path: Path) -> None:
        files = self.blueprint.files.items()
        content = {
            "format": FORMAT,
            "kind": self.kind,
            "architecture": self.architecture,
            "languages": self.languages,
            "settings": self.blueprint.settings,
            "files": {n: torch.frombuffer(bytearray(raw), dtype=torch.uint8) for n, raw in files},
            "weights": self.stored_weights(),
        }
        with atomic(path) as draft, draft.open("wb") as file:
            torch.save(content, file)


Model = TypeVar("Model", bound=Storable)


def load(path: Path, kind: str, architectures: Iterable[type[Model]]) -> Model:
    """The model in `path`, on the CPU and in eval mode."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. A run's checkpoint is {path / f'{kind}.ckpt'}.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        version, found = content["format"], content["kind"]
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (pickle.PickleError, RuntimeError, EOFError, OSError, LookupError, TypeError) as error:
        raise UserError(f"{path} is damaged, or is not an hbfl checkpoint.") from error
    if found != kind:
        raise UserError(f"{path} holds the {found}, not the {kind}: look for {kind}.ckpt.")
    known = {model.architecture: model for model in architectures}
    if version > FORMAT or content["architecture"] not in known:
        raise UserError(f"{path} was written by a newer hbfl: upgrade to read it.")
    for migrate in MIGRATIONS[version - 1 :]:
        content = migrate(content)
    files = {name: raw.numpy().tobytes() for name, raw in content["files"].items()}
    blueprint = Blueprint(content["settings"], files)
    model = known[content["architecture"]].restore(blueprint, content["weights"])
    model.languages = content["languages"]
    return model.eval()
