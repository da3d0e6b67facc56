"""The corpora and ratings that the settings point to, each read once."""

from dataclasses import fields
from functools import partial
from itertools import islice
from pathlib import Path
from typing import get_args

from hbfl.agreement.selection import Options
from hbfl.data.corpus import Corpus, ParallelFiles, read_sources
from hbfl.data.demo import files as demo
from hbfl.data.languages import check_side
from hbfl.data.seen import Hashes
from hbfl.data.tables import is_table, write_plain
from hbfl.data.wmt_ted import files as wmt_ted
from hbfl.feedback.columns import listed
from hbfl.feedback.ratings import Feedback, Ratings
from hbfl.feedback.read import read_ratings
from hbfl.io import UserError, digest_file, provenance
from hbfl.io.segments import check_references, stream_segments
from hbfl.pipeline.settings.inputs import InputSettings
from hbfl.runs.cache import StageCache


class Inputs:
    """A path that the user gave wins; the `data` choice supplies the others."""

    def __init__(self, settings: InputSettings) -> None:
        self.data, self.options = settings.data, settings.ratings
        self.skip_checks = settings.skip_checks
        self.cache = StageCache(settings.cache_dir)
        self.simulated = False  # whether anything read so far came from the demo
        self._corpora: dict[str, Corpus] = {}
        self._tables: dict[Path, Path] = {}

    def corpus(self, name: str, need_references: bool = True) -> Corpus:
        """A parallel corpus by its key under `data`, such as adapt.test."""
        references = [Path(f"{prefix}.{self.data.target_lang}") for prefix in self._prefixes(name)]
        if not (need_references or any(path.exists() for path in references)):
            for path in references:
                provenance.note(path)
            return Corpus(self.sources(name), [])
        if name not in self._corpora:
            self._corpora[name] = Corpus.of(self.files(name))
            check_references(self._corpora[name].references, f"data.{name}")
        return self._corpora[name]

    def files(self, name: str, without: Hashes | None = None) -> ParallelFiles:
        files = ParallelFiles(self._prefixes(name), *self.languages, without)
        self._check_languages(name, *self.languages)
        return files

    def sources(self, name: str) -> list[str]:
        sources = read_sources(self._prefixes(name), self.data.source_lang)
        self._check_languages(name, self.data.source_lang)
        return sources

    @property
    def languages(self) -> tuple[str, str]:
        return self.data.source_lang, self.data.target_lang

    def _check_languages(self, name: str, *sides: str) -> None:
        if "language" in self.skip_checks:
            return
        remedy = "Swap the two files' names, or check data.source_lang and data.target_lang."
        for prefix in self._given(name):
            for own, other in zip(sides, reversed(self.languages), strict=False):
                start = islice(stream_segments(path := Path(f"{prefix}.{own}")), 2000)
                check_side(start, own, other, f"The lines of {path}", remedy)

    def is_given(self, name: str) -> bool:
        return bool(self._given(name))

    def has_corpus(self, name: str) -> bool:
        return self.data.name != "custom" or bool(self._given(name))

    @property
    def agreement(self) -> Options:
        return Options(**self.options.model_dump(include={f.name for f in fields(Options)}))

    def ratings(self, feedback: Feedback | None) -> Ratings:
        """Ratings of the type `feedback`; if that is None, of the type that the user gave."""
        files = self._typed_files()
        if self.options.path and files:
            raise UserError("Give either ratings.path, or ratings.cardinal and ratings.pairwise.")
        if self.options.path:
            return self._read(self.options.path, feedback)
        feedback = feedback or next(iter(files), "cardinal")
        if files and feedback not in files:
            raise UserError(
                f"This run needs {feedback} ratings, but ratings.{feedback} is not set."
            )
        path = files.get(feedback) or self._default(feedback, "ratings.path")[0]
        return self._read(path, feedback)

    def all_ratings(self) -> list[Ratings]:
        """One set of ratings for each type that the user gave, or else the data's own."""
        feedback = None if self.options.feedback == "all" else self.options.feedback
        if feedback or self.options.path:
            return [self.ratings(feedback)]
        return [self.ratings(feedback) for feedback in self._typed_files() or get_args(Feedback)]

    def _typed_files(self) -> dict[Feedback, Path | list[Path]]:
        return {name: path for name in get_args(Feedback) if (path := getattr(self.options, name))}

    def _read(self, path: Path | list[Path], feedback: Feedback | None) -> Ratings:
        ratings = read_ratings(path, **self.options.reading, skip_checks=self.skip_checks)
        if feedback and ratings.feedback != feedback:
            origin = listed(path) if isinstance(path, list) else path
            raise UserError(
                f"{origin} holds {ratings.feedback} ratings, where {feedback} ones are needed. "
                f"To train on them, use an experiment with {ratings.feedback} in its name."
            )
        return ratings

    def _given(self, name: str) -> list[Path]:
        stage, split = name.split(".")
        given = getattr(getattr(self.data, stage), split) or []
        paths = given if isinstance(given, list) else [given]
        return [self._plain(path) for path in paths]

    def _plain(self, path: Path) -> Path:
        """A table's corpus is written to the cache as plain text, once."""
        if path not in self._tables and is_table(path, self.data.source_lang):
            key = {"table": digest_file(path), "languages": self.languages}
            write = partial(write_plain, path, *self.languages)
            self._tables[path] = self.cache.fetch("corpus", key, write) / "corpus"
        return self._tables.get(path, path)

    def _prefixes(self, name: str) -> list[Path]:
        return self._given(name) or self._default(name, f"data.{name}")

    def _default(self, name: str, key: str) -> list[Path]:
        if self.data.name == "custom":
            raise UserError(f"This run needs {key}, for which data=custom has no default.")
        if name in get_args(Feedback) and self.languages != ("de", "en"):
            raise UserError(f"The ratings of data={self.data.name} are German-English: set {key}.")
        if self.data.name == "wmt_ted":
            return wmt_ted.locate(name, self.data.root, self.cache)
        if self.data.root:
            raise UserError("data.root is set, but the data is the demo: add data=wmt_ted.")
        self.simulated = True
        return demo.locate(name, self.cache)
