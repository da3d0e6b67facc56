"""Self-contained checkpoints. They hold tensors and plain types, so loading one runs no code."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from hbfl.data.languages import same_languages
from hbfl.data.seen import UNKNOWN, SeenSources
from hbfl.io import UserError, digest_texts, provenance
from hbfl.models.migrations import MIGRATIONS
from hbfl.models.tensor_files import damaged, read_tensors, write_tensors

FORMAT = len(MIGRATIONS) + 1
_ARCHITECTURES: dict[str, type[CheckpointedModel]] = {}


class ModelSpec(NamedTuple):
    """All that a model needs besides its weights."""

    settings: dict[str, Any]
    files: dict[str, bytes]

    def digest(self) -> str:
        return digest_texts([str(self.settings), *(raw.hex() for raw in self.files.values())])


class CheckpointedModel(nn.Module, ABC):
    kind: ClassVar[str]
    architecture: ClassVar[str]
    spec: ModelSpec
    languages: list[str] | None = None  # source and target, where they are known
    seen: SeenSources = UNKNOWN  # the sources that it was trained on
    control_weights: Mapping[str, Tensor] = {}  # what it learns from permuted ratings

    def __init_subclass__(cls) -> None:
        """A checkpoint names its architecture, and never code to import."""
        if "architecture" in vars(cls):
            _ARCHITECTURES[cls.architecture] = cls

    @classmethod
    @abstractmethod
    def restore(cls, spec: ModelSpec, weights: dict[str, Tensor]) -> Self: ...

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def stored_weights(self) -> dict[str, Tensor]:
        return self.state_dict()

    def check_languages(
        self, languages: Sequence[str], other: str = "the data's languages are"
    ) -> None:
        """Refuse a model of another language pair. `other` says whose `languages` these are."""
        if self.languages and not same_languages(self.languages, languages):
            verb = "translates" if self.kind == "policy" else "judges"
            raise UserError(
                f"{self.kind}.checkpoint {verb} {self.languages[0]} to {self.languages[1]}, "
                f"but {other} {languages[0]} to {languages[1]}."
            )

    def save(self, path: Path) -> None:
        files = self.spec.files.items()
        content = {
            "format": FORMAT,
            "kind": self.kind,
            "architecture": self.architecture,
            "languages": self.languages,
            "seen": {"hashes": torch.tensor(self.seen.hashes), "complete": self.seen.complete},
            "settings": self.spec.settings,
            "files": {name: torch.tensor(np.frombuffer(raw, np.uint8)) for name, raw in files},
            "weights": self.stored_weights(),
            "control_weights": dict(self.control_weights),
        }
        write_tensors(path, content)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """The model in `path`, on the CPU and in eval mode."""
        if (path := Path(path)).is_dir():
            raise UserError(f"{path} is a folder. A run's checkpoint is {path / cls.kind}.ckpt.")
        content = read_tensors(path)
        provenance.note(path)
        try:
            return cast(Self, _restore(content, path, cls.kind))
        except (AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise damaged(path) from error


def _restore(content: Any, path: Path, kind: str) -> CheckpointedModel:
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
    spec = ModelSpec(content["settings"], files)
    model = _ARCHITECTURES[architecture].restore(spec, content["weights"])
    model.languages, model.control_weights = content["languages"], content["control_weights"]
    model.seen = SeenSources(content["seen"]["hashes"].numpy(), content["seen"]["complete"])
    return model.eval()
