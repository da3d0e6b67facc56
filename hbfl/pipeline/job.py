"""What the stages of one training job share."""

from functools import cached_property
from itertools import compress
from typing import Literal

import pandas as pd
import torch

from hbfl.agreement.selection import Selection
from hbfl.data.corpus import Corpus, ParallelFiles
from hbfl.data.languages import base_language, check_side, identify
from hbfl.data.leaks import Leaks
from hbfl.feedback.direction import check_direction
from hbfl.feedback.ratings import Ratings
from hbfl.feedback.targets import learnable, permuted, training_targets, translations, unchanged
from hbfl.io import UserError
from hbfl.pipeline.forecast import Forecast
from hbfl.pipeline.inputs import Inputs
from hbfl.pipeline.plan import Plan
from hbfl.pipeline.searches import Searches
from hbfl.pipeline.settings.train import TrainSettings
from hbfl.runs import Run, say
from hbfl.runs.folder import stored_format
from hbfl.training.devices import find_device

# These hold for all stages, and are in no cache key.
_HARDWARE = {"accelerator", "devices", "num_nodes"}


class Job:
    def __init__(self, settings: TrainSettings, run: Run) -> None:
        self.settings, self.run = settings, run
        self.inputs = Inputs(settings)
        self.cache = self.inputs.cache
        self.plan = Plan()
        self.searches = Searches(self.cache, settings.policy.decoding)
        self.hardware = settings.trainer.model_dump(include=_HARDWARE, exclude_none=True)

    @cached_property
    def device(self) -> torch.device:
        return find_device(**self.hardware)

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self.settings, self.device)

    @cached_property
    def lora(self) -> int | Literal["auto"] | None:
        """A run folder from before format 3 began without adapters, unless it named a rank."""
        rank = self.settings.policy.lora
        return None if rank == "auto" and self.format < 3 else rank

    @cached_property
    def format(self) -> int:
        """That of the run folder. A run of an older format has to go on as it began."""
        return stored_format(self.run.folder)

    @cached_property
    def ratings(self) -> list[Ratings]:
        """All ratings before any filter, one set per type of feedback, then any corrections."""
        config, inputs = self.settings.ratings, self.inputs
        found = inputs.all_ratings() if config.feedback or config.files else [inputs.ratings(None)]
        if config.feedback != "cardinal":
            found += [ratings.corrections for ratings in found if ratings.corrections]
        for ratings in found:
            if "direction" not in self.settings.skip_checks:
                check_direction(ratings)
            if "language" not in self.settings.skip_checks and config.files:
                self._check_languages(translations(learnable(ratings)))
            say(f"Ratings: {ratings.describe()}")
        return found

    def uses(self, corpus: str) -> bool:
        """The data's own corpora say nothing of an estimator for ratings from elsewhere."""
        related = self.settings.stage != "estimator" or not self.settings.ratings.files
        return self.inputs.is_given(corpus) or (related and self.inputs.has_corpus(corpus))

    @cached_property
    def leaks(self) -> Leaks:
        test = self.inputs.sources("adapt.test") if self.uses("adapt.test") else []
        return Leaks(test, self.settings.data.exclude_test and self.format > 1)

    @cached_property
    def training_sources(self) -> list[str]:
        """Like all that follows, without the test set's."""
        sources = self.inputs.sources("adapt.train")
        return list(compress(sources, self.leaks.keep("train", sources)))

    def corpus(self, split: str, need_references: bool = True) -> Corpus:
        corpus = self.inputs.corpus(f"adapt.{split}", need_references)
        corpus = corpus.filled() if corpus.references else corpus
        return corpus.where(self.leaks.keep(split, corpus.sources))

    @cached_property
    def referenced_valid(self) -> Corpus:
        """The validation set if it has references, and else an empty corpus."""
        if self.inputs.has_corpus("adapt.valid"):
            valid = self.corpus("valid", need_references=False)
            if valid.references:
                return valid
        return Corpus([], [])

    def pretraining_files(self, split: str) -> ParallelFiles:
        files = self.inputs.files(f"pretrain.{split}", without=self.leaks.excluded)
        self.leaks.keep_hashed("pretrain", files.hashes)
        return files

    @cached_property
    def rated_languages(self) -> list[str]:
        """Those of the settings, unless they are the defaults and the rated texts say others."""
        languages, settings = list(self.inputs.languages), self.settings
        open_ended = settings.stage != "adapt" and "language" not in settings.skip_checks
        if not (languages == ["de", "en"] and settings.ratings.files and open_ended):
            return languages
        texts = translations(self.all_targets)
        return [identify(texts["source"]) or "de", identify(texts["text"]) or "en"]

    @cached_property
    def targets(self) -> pd.DataFrame:
        """What there is to learn from the ratings that pass the filter."""
        return self._joined(list(map(self._filtered_targets, self.ratings)))

    @cached_property
    def all_targets(self) -> pd.DataFrame:
        """The same without the filter, on the same scale."""
        config, like = self.settings.ratings, self.targets
        if config.filter == "none":
            return like
        parts = [training_targets(self._untested(r), config.normalize, like) for r in self.ratings]
        return self._joined(parts)

    @cached_property
    def approved(self) -> pd.DataFrame:
        """Texts that a corrector left as they were, or gave with no translation beside them."""
        parts = [training_targets(self._untested(r)) for r in self.ratings if r.corrected]
        return pd.concat([rows[unchanged(rows)] for rows in parts] or [pd.DataFrame()])

    def _joined(self, parts: list[pd.DataFrame]) -> pd.DataFrame:
        targets = pd.concat(parts, ignore_index=True)
        if (targets := targets[~unchanged(targets)].reset_index(drop=True)).empty:
            raise UserError(
                "No correction differs from a translation, so there is no preference to learn. "
                "Give what was corrected in ratings.texts, or train on the file as a corpus: "
                "data.adapt.train=FILE learner=supervised, without ratings."
            )
        if not self.settings.ratings.permute:
            return targets
        self.run.results["ratings/permuted"] = True
        return permuted(targets, self.settings.seed)

    def _filtered_targets(self, ratings: Ratings) -> pd.DataFrame:
        config = self.settings.ratings
        if config.filter == "none" and config.threshold is not None:
            raise UserError("ratings.threshold needs ratings.filter=rater or ratings.filter=item.")
        if ratings.corrected:
            self.run.results["ratings/corrections"] = len(ratings.table)
            return training_targets(self._untested(ratings))
        selection = Selection(ratings, self.inputs.agreement)
        several = sum(not other.corrected for other in self.ratings) > 1
        prefix = f"{ratings.feedback}/" if several else ""
        self.run.results.update({prefix + name: v for name, v in selection.results().items()})
        if config.filter != "none":
            say(selection.describe())
        if not selection.keep.any():
            raise UserError(
                f"No rating passes ratings.threshold={config.threshold}. "
                "Lower it, or leave it unset to have it chosen from the data."
            )
        return training_targets(self._untested(selection.kept), config.normalize)

    def _untested(self, ratings: Ratings) -> Ratings:
        numbers, sources = learnable(ratings)["source"].factorize()
        return ratings.where(self.leaks.keep("ratings", list(map(str, sources)))[numbers])

    def _check_languages(self, texts: pd.DataFrame) -> None:
        source, target = self.inputs.languages
        remedy = (
            "If the columns are swapped, name them with ratings.columns.source=NAME and "
            "ratings.columns.translation=NAME. If the ratings are for the other direction, set "
            f"data.source_lang={target} data.target_lang={source}."
        )
        check_side(texts["source"], source, target, "The rated sources", remedy)
        check_side(texts["text"], target, source, "The rated translations", remedy)
        if self.settings.stage != "adapt" or not self.inputs.has_corpus("adapt.test"):
            return
        # Text against text, so that it does no harm if the identifier mistakes a language.
        test = self.inputs.corpus("adapt.test", need_references=False)
        for rated, own, code in zip(
            ("source", "text"), (test.sources, test.references), (source, target), strict=True
        ):
            found, wanted = identify(texts[rated]), identify(own)
            if found and wanted and found not in (wanted, base_language(code)):
                raise UserError(
                    f"The ratings are of another language pair: they have {found} where "
                    f"data.adapt.test has {wanted}. To use them, add skip_checks=language."
                )
