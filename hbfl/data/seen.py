"""Recognising a source sentence in any spelling, without keeping its text."""

import hashlib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

Hashes = NDArray[np.int64]
_NOT_A_LETTER = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


def hash_sources(texts: Iterable[str]) -> Hashes:
    """Equal for texts that differ only in case, spacing, punctuation or Unicode form."""

    def digest(text: str) -> bytes:
        plain = unicodedata.normalize("NFKC", text).casefold()
        letters = _NOT_A_LETTER.sub("", plain) or plain.strip()
        return hashlib.blake2b(letters.encode(errors="replace"), digest_size=8).digest()

    digests = bytearray()
    for text in texts:
        digests += digest(text)
    return np.frombuffer(digests, "<i8")


@dataclass(frozen=True, eq=False)
class SeenSources:
    """The sources that a model's training held. Unless `complete`, it has had others too."""

    hashes: Hashes = field(default_factory=lambda: hash_sources([]))
    complete: bool = True

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        return cls(np.unique(hash_sources(set(texts))))

    def __or__(self, other: SeenSources) -> SeenSources:
        return SeenSources(np.union1d(self.hashes, other.hashes), self.complete and other.complete)

    def count(self, sources: Hashes) -> int | None:
        """How many of `sources` it has seen for sure; None in place of a 0 that is not sure."""
        count = int(np.isin(sources, self.hashes).sum())
        return count if count or self.complete else None


UNKNOWN = SeenSources(complete=False)
