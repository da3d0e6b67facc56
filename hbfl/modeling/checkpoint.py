"""Self-contained checkpoints. They hold tensors and plain types, so loading one runs no code."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from hbfl.data.languages import same_languages
from hbfl.data.leaks import UNKNOWN, Seen
from hbfl.modeling.migrations import MIGRATIONS
from hbfl.modeling.tensor_files import damaged, read_tensors, write_tensors
from hbfl.runs import provenance
from hbfl.runs.errors import UserError
from hbfl.runs.provenance import digest_texts

FORMAT = len(MIGRATIONS) + 1
_ARCHITECTURES: dict[str, type["Storable"]] = {}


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
    seen: Seen = UNKNOWN  # the sources that it was trained on

    def __init_subclass__(cls) -> None:
        """A checkpoint names its architecture, and never code to import."""
        if "architecture" in vars(cls):
            _ARCHITECTURES[cls.architecture] = cls

    @classmethod
    @abstractmethod
    def restore(cls, blueprint: Blueprint, weights: dict[str, Tensor]) -> Self: ...

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def stored_weights(self) -> dict[str, Tensor]:
        return self.state_dict()

    def check_languages(self, languages: Sequence[str], key: str, other: str) -> None:
        """Refuse a model of another language pair. `key` names it, and `other` those languages."""
        if self.languages and not same_languages(self.languages, languages):
            verb = "translates" if self.kind == "policy" else "judges"
            raise UserError(
                f"{key} {verb} {self.languages[0]} to {self.languages[1]}, "
                f"but {other} {languages[0]} to {languages[1]}."
            )

    def save(self, path: Path) -> None:
        files = self.blueprint.files.items()
        content = {
            "format": FORMAT,
            "kind": self.kind,
            "architecture": self.architecture,
            "languages": self.languages,
            "seen": {"hashes": torch.tensor(self.seen.hashes), "complete": self.seen.complete},
            "settings": self.blueprint.settings,
            "files": {name: torch.tensor(np.frombuffer(raw, np.uint8)) for name, raw in files},
            "weights": self.stored_weights(),
        }
        write_tensors(path, content)


def load(path: Path, kind: str) -> Storable:
    """The model in `path`, on the CPU and in eval mode."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. A run's checkpoint is {path / f'{kind}.ckpt'}.")
    content = read_tensors(path)
    provenance.note(path)
    try:
        return _restore(content, path, kind)
    except (AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise damaged(path) from error


def _restore(content: Any, path: Path, kind: str) -> Storable:
    version, found = content["format"], content["kind"]
    if found != kind:
        raise UserError(f"{path} holds the {found}, not the {kind}: look for {kind}.ckpt.")
    if version > FORMAT:
        raise UserError(f"{path} was written by a newer hbfl: upgrade to read it.")
    if (architecture := content["architecture"]) not in _ARCHITECTURES:
        raise UserError(f"{path} holds a {architecture} model. Import its class, or upgrade hbfl.")
    for migrate in MIGRATIONS[version - 1 :]:
        content = migrate(content)
    files = {name: raw.numpy().tobytes() for name, raw in content["files"].items()}
    blueprint = Blueprint(content["settings"], files)
    model = _ARCHITECTURES[architecture].restore(blueprint, content["weights"])
    model.languages = content["languages"]
    model.seen = Seen(content["seen"]["hashes"].numpy(), content["seen"]["complete"])
    return model.eval()
