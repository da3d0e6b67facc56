"""The corpora and ratings that the settings point to, each read once."""

from dataclasses import fields
from pathlib import Path
from typing import get_args

from hbfl.agreement.selection import Options
from hbfl.data.corpus import Corpus, ParallelFiles, read_sources
from hbfl.data.demo import files as demo
from hbfl.data.wmt_ted import files as wmt_ted
from hbfl.feedback.ratings import Feedback, Ratings
from hbfl.feedback.read import read_ratings
from hbfl.pipeline.settings import InputSettings
from hbfl.runs import provenance
from hbfl.runs.cache import StageCache
from hbfl.runs.errors import UserError


class Inputs:
    """A path that the user gave wins; the `data` choice supplies the others."""

    def __init__(self, settings: InputSettings) -> None:
        self.data, self.options = settings.data, settings.ratings
        self.cache = StageCache(settings.cache_dir)
        self.simulated = False  # whether anything read so far came from the demo
        self._corpora: dict[str, Corpus] = {}

    def corpus(self, name: str, need_references: bool = True) -> Corpus:
        """A parallel corpus by its key under `data`, such as adapt.test."""
        references = [Path(f"{prefix}.{self.data.target_lang}") for prefix in self._prefixes(name)]
        if not (need_references or any(path.exists() for path in references)):
            for path in references:
                provenance.note(path)
            return Corpus(self.sources(name), [])
        if name not in self._corpora:
            self._corpora[name] = Corpus.of(self.files(name))
        return self._corpora[name]

    def files(self, name: str) -> ParallelFiles:
        return ParallelFiles(self._prefixes(name), self.data.source_lang, self.data.target_lang)

    def sources(self, name: str) -> list[str]:
        return read_sources(self._prefixes(name), self.data.source_lang)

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
        return self._read(
            files.get(feedback) or self._default(feedback, "ratings.path")[0], feedback
        )

    def all_ratings(self) -> list[Ratings]:
        """One set of ratings for each type that the user gave, or else the data's own."""
        feedback = None if self.options.feedback == "all" else self.options.feedback
        if feedback or self.options.path:
            return [self.ratings(feedback)]
        return [self.ratings(feedback) for feedback in self._typed_files() or get_args(Feedback)]

    def _typed_files(self) -> dict[Feedback, Path]:
        return {name: path for name in get_args(Feedback) if (path := getattr(self.options, name))}

    def _read(self, path: Path, feedback: Feedback | None) -> Ratings:
        ratings = read_ratings(
            path,
            columns=self.options.chosen,
            texts=self.options.texts,
            labels=self.options.level == "nominal",
            higher_is_better=self.options.higher_is_better,
        )
        if feedback and ratings.feedback != feedback:
            raise UserError(
                f"{path} holds {ratings.feedback} ratings, where {feedback} ones are needed. "
                f"To train on them, use an experiment with {ratings.feedback} in its name."
            )
        return ratings

    def _given(self, name: str) -> list[Path]:
        stage, split = name.split(".")
        given = getattr(getattr(self.data, stage), split) or []
        return given if isinstance(given, list) else [given]

    def _prefixes(self, name: str) -> list[Path]:
        return self._given(name) or self._default(name, f"data.{name}")

    def _default(self, name: str, key: str) -> list[Path]:
        if self.data.name == "custom":
            raise UserError(f"This run needs {key}, for which data=custom has no default.")
        languages = self.data.source_lang, self.data.target_lang
        if name in get_args(Feedback) and languages != ("de", "en"):
            raise UserError(f"The ratings of data={self.data.name} are German-English: set {key}.")
        if self.data.name == "wmt_ted":
            return wmt_ted.locate(name, self.data.root, self.cache)
        if self.data.root:
            raise UserError("data.root is set, but the data is the demo: add data=wmt_ted.")
        self.simulated = True
        return demo.locate(name, self.cache)
