"""The corpora and ratings that the settings point to, each read once."""

from pathlib import Path

from hbfl.data.corpus import Corpus, read_corpus, read_sources
from hbfl.data.demo import files as demo
from hbfl.data.wmt_ted import files as wmt_ted
from hbfl.feedback.ratings import Feedback, Ratings
from hbfl.feedback.read import read_ratings
from hbfl.pipeline.settings import InputSettings
from hbfl.runs.cache import StageCache
from hbfl.runs.errors import UserError


class Inputs:
    """A path that the user gave wins; the `data` choice supplies the others."""

    def __init__(self, settings: InputSettings) -> None:
        self.data, self.options = settings.data, settings.ratings
        self.cache = StageCache(settings.cache_dir)
        self.simulated = False  # whether anything read so far came from the demo
        self._corpora: dict[str, Corpus] = {}

    def corpus(self, name: str) -> Corpus:
        """A parallel corpus by its key under `data`, such as adapt.test."""
        if name not in self._corpora:
            languages = self.data.source_lang, self.data.target_lang
            self._corpora[name] = read_corpus(self._prefixes(name), *languages)
        return self._corpora[name]

    def sources(self, name: str) -> list[str]:
        return read_sources(self._prefixes(name), self.data.source_lang)

    def has_corpus(self, name: str) -> bool:
        return self.data.name != "custom" or bool(self._given(name))

    def ratings(self, feedback: Feedback | None) -> Ratings:
        """Ratings of the type `feedback`; if that is None, of the type that the user gave."""
        options = self.options
        files = {"cardinal": options.cardinal, "pairwise": options.pairwise}
        usual = feedback or (
            "pairwise" if options.pairwise and not options.cardinal else "cardinal"
        )
        path = options.path or files[usual]
        if path is None and any(files.values()):
            raise UserError(f"This run needs {usual} ratings, but ratings.{usual} is not set.")
        path = path or self._default(usual, "ratings.path")[0]
        ratings = read_ratings(
            path,
            columns=options.columns.chosen(),
            texts=options.texts,
            labels=options.level == "nominal",
            higher_is_better=options.higher_is_better,
        )
        if ratings.feedback != usual and (feedback or not options.path):
            raise UserError(
                f"{path} holds {ratings.feedback} ratings, but this run needs {usual} ones. "
                f"Use an experiment for them, such as +experiment=rl_{ratings.feedback}."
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
        if self.data.name == "wmt_ted":
            return wmt_ted.locate(name, self.data.root, self.cache)
        if self.data.root:
            raise UserError("data.root is set, but the data is the demo: add data=wmt_ted.")
        self.simulated = True
        return demo.locate(name, self.cache)
