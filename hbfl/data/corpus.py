"""Parallel text: one file per language, one segment per line."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from random import Random
from typing import Self

import numpy as np

from hbfl.data.seen import Hashes, hash_sources
from hbfl.io import UserError, digest_file, digest_texts
from hbfl.io.segments import read_segments, stream_aligned

_BLOCK = 20_000


@dataclass(frozen=True)
class Corpus:
    sources: list[str]
    references: list[str]

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        rows = list(pairs)
        return cls([source for source, _ in rows], [reference for _, reference in rows])

    def where(self, keep: Iterable[object]) -> Corpus:
        rows = list(keep)
        return Corpus(list(compress(self.sources, rows)), list(compress(self.references, rows)))

    def filled(self) -> Corpus:
        """The pairs with text on both sides."""
        return self.where(map(all, zip(self.sources, self.references, strict=True)))

    def digest(self) -> str:
        return digest_texts([digest_texts(self.sources), digest_texts(self.references)])


class ParallelFiles:
    """A corpus that stays on disk. Creating it checks the files, so that a fault shows early.

    Pairs whose source is among `without` are left out. `hashes` are those of all its sources.
    """

    def __init__(
        self, prefixes: Sequence[Path], source: str, target: str, without: Hashes | None = None
    ) -> None:
        if source == target:
            raise UserError(f"data.source_lang and data.target_lang are both {source}.")
        self.files = [(_file(p, source), _file(p, target)) for p in prefixes]
        self.hashes = hash_sources(source for source, _ in self._pairs())
        self.kept = ~np.isin(self.hashes, [] if without is None else without)
        self.size = int(self.kept.sum())

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return compress(self._pairs(), self.kept)

    def _pairs(self) -> Iterator[tuple[str, str]]:
        for paths in self.files:
            filled = False
            for source, reference in stream_aligned(*paths):
                filled = filled or bool(source and reference)
                yield source, reference
            if not filled:
                raise UserError(f"{paths[0]} and {paths[1]} hold no pair of texts.")

    @cached_property
    def digest(self) -> str:
        files = [digest_file(path) for paths in self.files for path in paths]
        return digest_texts([*files, np.flatnonzero(~self.kept).tobytes().hex()])

    def filled_blocks(self, start: int = 0) -> Iterator[Corpus]:
        """The pairs with text on both sides, some thousands at a time."""
        pairs = islice(filter(all, self), start, None)
        while block := list(islice(pairs, _BLOCK)):
            yield Corpus.of(block)

    def sample(self, size: int) -> Corpus:
        """At most `size` pairs, in their order; always the same ones."""
        rows = set(Random(0).sample(range(self.size), min(size, self.size)))
        return Corpus.of(pair for row, pair in enumerate(self) if row in rows)


def read_sources(prefixes: Sequence[Path], language: str) -> list[str]:
    """The lines of PREFIX.LANGUAGE, for each prefix in turn."""
    lines: list[str] = []
    for prefix in prefixes:
        if not any(part := read_segments(path := _file(prefix, language))):
            raise UserError(f"{path} holds no text.")
        lines += part
    return lines


def _file(prefix: Path, language: str) -> Path:
    path = Path(f"{prefix}.{language}")
    if not path.exists() and prefix.is_file():
        raise UserError(f"{prefix} is a file: give the prefix that .{language} completes.")
    if path.is_fifo():
        raise UserError(f"{path} is a pipe, but a corpus is read several times: give a file.")
    return path
