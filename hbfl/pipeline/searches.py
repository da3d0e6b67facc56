"""Searches of the validation set, remembered by the weights that made them.

A stage starts from the weights that another one has validated, and a sweep's jobs from the same.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from hbfl.io import digest_texts, read_text, write_text
from hbfl.policies import Policy, translate
from hbfl.runs.cache import StageCache


@dataclass(frozen=True)
class Searches:
    cache: StageCache
    decoding: dict[str, Any]
    _found: dict[str, list[list[str]]] = field(default_factory=dict)

    def best(self, policy: Policy, sources: list[str], store: bool = False) -> list[str]:
        """With `store`, other jobs get the result too."""
        n_best = policy.free_n_best(self.decoding["beam_size"])
        return [ranked[0] for ranked in self.n_best(policy, sources, n_best, store)]

    def n_best(
        self, policy: Policy, sources: list[str], n_best: int, store: bool = False
    ) -> list[list[str]]:
        key = {"policy": _fingerprint(policy), "sources": digest_texts(sources), "n_best": n_best}
        key |= self.decoding

        def search() -> list[list[str]]:
            return translate(policy, sources, n_best=n_best, **self.decoding).n_best

        def write(folder: Path) -> None:
            write_text(folder / "texts.json", json.dumps(search()))

        if (name := str(key)) not in self._found:
            if self.cache.holds("search", key) or (store and os.access(self.cache.root, os.W_OK)):
                stored = self.cache.fetch("search", key, write) / "texts.json"
                self._found[name] = json.loads(read_text(stored))
            else:
                self._found[name] = search()
        return self._found[name]


def _fingerprint(policy: Policy) -> str:
    """Of the model, and of the precision that it now runs in."""
    device = policy.device.type
    precision = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device)
    digest = hashlib.sha256(f"{policy.spec.digest()} {precision}".encode())
    for weight in policy.parameters():
        digest.update(weight.detach().cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
