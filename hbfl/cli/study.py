"""Choose translations worth rating, and lay them out for raters."""

import re
import shlex
from pathlib import Path
from random import Random
from typing import Annotated, Literal

import pandas as pd
from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt
lazy import torch

from hbfl.cli.command import Command
from hbfl.feedback.columns import as_text
from hbfl.feedback.names import CHOICE
from hbfl.feedback.read import read_ratings
from hbfl.feedback.texts import read_texts
from hbfl.io import UserError
from hbfl.io.segments import read_aligned
from hbfl.io.tables import write_table
from hbfl.io.writing import atomic_folder, write_bytes, write_text
from hbfl.pipeline.settings.base import (
    CommandSettings,
    Languages,
    Listed,
    Precision,
    Seed,
    UserPath,
)
from hbfl.reporting.terminal import show_files, show_line
from hbfl.runs import say, warn, write_results
from hbfl.sheets import label_studio
from hbfl.sheets.choice import MAX_CHARACTERS, choose_items, random_items, ratable
from hbfl.sheets.layout import assign
from hbfl.sheets.workbook import workbook
lazy from hbfl.data.languages import check_side
lazy from hbfl.policies import named_policy, translate
lazy from hbfl.policies.sampling import sample_texts
lazy from hbfl.training.devices import autocast, find_device
lazy from hbfl.training.quiet import quiet_libraries

# Sources to pick from: per item in files, and per pair for models, whose beam offers more pairs.
_CANDIDATES, _TRANSLATED, _SEARCHED = 25, 5, 2
_BEAM = 4  # the least width for a lone model


class StudySettings(CommandSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    skip_checks: Annotated[list[Literal["language"]], Listed]
    sources: UserPath
    references: UserPath | None
    translations: Annotated[list[UserPath], Listed]
    policies: Annotated[list[str], Listed]
    feedback: Literal["cardinal", "pairwise"]
    choice: Literal["informative", "random"]
    corrections: bool
    rated: Annotated[list[UserPath], Listed]
    raters: Annotated[int, Field(gt=0, le=1000)] | Annotated[list[str], Listed, Field(min_length=1)]
    items: Annotated[int, Field(gt=0, le=100_000)]
    repeats: Annotated[float, Field(ge=0, le=1)]
    overlap: PositiveInt | None
    temperature: PositiveFloat | None
    precision: Precision
    data: Languages
    accelerator: str
    seed: Seed

    @property
    def outputs(self) -> list[str]:
        return ["results.json", "key.csv", "label_studio", "sheets"]

    @property
    def lone(self) -> bool:
        return len(self.policies) + len(self.translations) == 1

    @property
    def rater_names(self) -> list[str]:
        if isinstance(self.raters, int):
            return [f"rater-{number}" for number in range(1, self.raters + 1)]
        usable = {name.casefold() for name in self.raters if re.fullmatch(r"\w[\w .@-]*", name)}
        if len(usable) < len(self.raters):
            raise UserError("raters must be distinct names that can name a file.")
        return self.raters


def job(settings: StudySettings, folder: Path) -> None:
    raters, feedback = settings.rater_names, settings.feedback
    overlap = settings.overlap or len(raters)
    if any(folder.glob("sheets/*")):
        raise UserError(f"{folder / 'sheets'} may hold answers. Choose another hydra.run.dir.")
    if overlap > len(raters):
        raise UserError(f"overlap={overlap} asks for more than the {len(raters)} raters.")
    if overlap == 1:
        warn("With one rater per item, agreement between raters cannot be measured.")
    outputs = ratable(_outputs(settings))
    if settings.choice == "random":
        items = random_items(outputs, feedback, settings.items, settings.seed)
        if same := (outputs["source"].value_counts() == 1).mean() * (feedback == "pairwise"):
            say(f"The systems agree on {same:.0%} of the sources. Win rates will be for the rest.")
    else:
        items = choose_items(outputs, feedback, settings.items, settings.data.target_lang)
    if items.empty:
        raise UserError("No source has two different translations to compare.")
    if len(items) < settings.items:
        warn(
            f"There are only {len(items)} items to rate, not {settings.items}. Equal translations "
            f"count once; empty texts and those over {MAX_CHARACTERS:,} characters are left out."
        )
    sheets = assign(items, raters, overlap, settings.repeats, settings.seed)
    if any(rows.empty for rows in sheets.values()):
        raise UserError("There are too few items for all raters to get one: raise overlap.")

    key = outputs[outputs["source"].isin(items["source"])]
    write_table(folder / "key.csv", key.assign(**{CHOICE: settings.choice}))
    form = feedback, settings.corrections
    write_text(folder / "label_studio" / "config.xml", label_studio.labeling_config(*form))
    with atomic_folder(folder / "sheets") as draft:
        for rater, rows in sheets.items():
            write_text(folder / "label_studio" / f"{rater}.json", label_studio.tasks(rater, rows))
            write_bytes(draft / f"{rater}.xlsx", workbook(rater, rows, *form))
    answers = sum(map(len, sheets.values()))
    write_results(folder, {"items": len(items), "raters": len(raters), "rows": answers})
    show_line(f"{len(items):,} items for {len(raters)} raters: {answers:,} answers in all.")
    show_files(folder, ["sheets", "label_studio", "key.csv"])
    show_line("Send each rater their workbook, or make a Label Studio project of each task file.")
    show_line("Keep key.csv, which names the systems. With the filled workbooks back:")
    files = f"ratings.path={folder}/sheets", f"ratings.texts={folder}/key.csv"
    show_line(shlex.join(["hbfl", "reliability", *files]))


def _outputs(settings: StudySettings) -> pd.DataFrame:
    """A row for each `source` and `system`, with its `translation`. Sources are in random order."""
    if not (settings.translations or settings.policies):
        raise UserError("Give translations=[FILE,FILE], or policies=[MODEL,MODEL].")
    given = {"source": settings.sources, "reference": settings.references}
    context = {name: path for name, path in given.items() if path}
    files = context | {f"{n}: {path}": path for n, path in enumerate(settings.translations, 1)}
    table = pd.DataFrame(dict(zip(files, read_aligned(*files.values()), strict=True)))
    if settings.rated:
        table = table[~as_text(table["source"]).isin(_rated_sources(settings.rated))]
        if table.empty:
            raise UserError(f"All of {settings.sources} has been rated already.")
    count = min(len(table), _CANDIDATES * settings.items)
    table = table.iloc[Random(settings.seed).sample(range(len(table)), count)].apply(as_text)
    if settings.policies:
        table = table[table["source"] != ""].drop_duplicates("source")
        pairs = settings.items if settings.feedback == "pairwise" else (settings.items + 1) // 2
        searched = settings.lone and not settings.temperature
        spare = _SEARCHED if searched or settings.choice == "random" else _TRANSLATED
        table = table[: pairs * spare]
        table = table.assign(**_translate(settings, table["source"].tolist())).apply(as_text)
    return table.melt(list(context), var_name="system", value_name="translation")


def _rated_sources(paths: list[Path]) -> set[str]:
    """A study counts whole, whether or not its sheets are back."""
    sources: set[str] = set()
    for path in paths:
        key = path / "key.csv"
        table = read_texts(key) if key.is_file() else read_ratings(path).table
        if "source" not in table:
            raise UserError(f"{path} has no column source, so its sources cannot be left out.")
        sources.update(table["source"])
    return sources


def _translate(settings: StudySettings, sources: list[str]) -> dict[str, list[str]]:
    """Each policy's best translations. A lone one gives its beam's, or else samples too."""
    quiet_libraries()
    device = find_device(accelerator=settings.accelerator)
    found, languages = {}, (settings.data.source_lang, settings.data.target_lang)
    for number, name in enumerate(settings.policies, len(settings.translations) + 1):
        policy = named_policy(name, *languages)
        if policy.languages and not settings.skip_checks:
            remedy = "Give a model, or data.source_lang and data.target_lang, for your direction."
            own, other = policy.languages
            check_side(sources, own, other, f"For {name}, the sources", remedy)
        policy.to(device)
        say(f"Translating {len(sources):,} sources with {name}")
        with autocast(device, settings.precision):
            ranked = settings.lone and not settings.temperature
            width = max(_BEAM, policy.beam_size) if ranked else None
            translations = translate(policy, sources, width, n_best=_BEAM if ranked else 1)
            translations.report_cuts()
            if ranked:
                n_best = pd.DataFrame(translations.n_best)
                for rank, (_, texts) in enumerate(n_best.fillna("").items(), 1):
                    found[f"{rank}: {f'output {rank} of ' * (rank > 1)}{name}"] = texts.tolist()
                continue
            found[f"{number}: {name}"] = translations.texts
            if settings.lone and settings.temperature:
                torch.manual_seed(settings.seed)
                found[f"2: samples of {name}"] = sample_texts(policy, sources, settings.temperature)
    return found


COMMAND = Command(StudySettings, job)
