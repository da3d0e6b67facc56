"""Parallel text: one file per language, one segment per line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hbfl.runs.cache import digest_texts
from hbfl.runs.errors import UserError
from hbfl.runs.files import read_lines


@dataclass(frozen=True)
class Corpus:
    sources: list[str]
    references: list[str]

    def digest(self) -> str:
        return digest_texts([digest_texts(self.sources), digest_texts(self.references)])


def read_sources(prefixes: Sequence[Path], language: str) -> list[str]:
    """The lines of PREFIX.LANGUAGE, for each prefix in turn."""
    lines: list[str] = []
    for prefix in prefixes:
        path = Path(f"{prefix}.{language}")
        if not path.exists() and prefix.is_file():
            raise UserError(f"{prefix} is a file: give the prefix that .{language} completes.")
        part = read_lines(path)
        if not any(part):
            raise UserError(f"{path} holds no text.")
        lines += part
    return lines


def read_corpus(prefixes: Sequence[Path], source_lang: str, target_lang: str) -> Corpus:
    if source_lang == target_lang:
        raise UserError(f"data.source_lang and data.target_lang are both {source_lang}.")
    corpus = Corpus([], [])
    for prefix in prefixes:
        sources = read_sources([prefix], source_lang)
        references = read_sources([prefix], target_lang)
        shared = min(len(sources), len(references))
        if any(sources[shared:] + references[shared:]):  # spare blank lines at the end do no harm
            raise UserError(
                f"{prefix}.{source_lang} has {len(sources)} lines but {prefix}.{target_lang} has "
                f"{len(references)}: parallel files need one line each per sentence."
            )
        corpus.sources.extend(sources[:shared])
        corpus.references.extend(references[:shared])
    return corpus
