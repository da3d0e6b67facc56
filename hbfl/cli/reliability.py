"""Can I trust these ratings? The paper's Tables 1 and 2 and Figure 1, with advice."""

from pathlib import Path

from pydantic import Field

from hbfl.agreement.analysis import Analysis, analyze
from hbfl.agreement.systems import compare_systems
from hbfl.cli.command import Command, tracked_run
from hbfl.feedback.questionnaire import closing_answers, read_questionnaire
from hbfl.io import UserError, write_bytes, write_text
from hbfl.io.tables import write_table
from hbfl.pipeline.inputs import Inputs
from hbfl.pipeline.settings.inputs import RELIABILITY_FILES, InputSettings
from hbfl.reporting.advice import advice
from hbfl.reporting.page import render
from hbfl.reporting.plots import filter_figure
from hbfl.reporting.reliability import (
    agreement_table,
    comparison_lines,
    difficulty_table,
    systems_line,
    systems_table,
)
from hbfl.reporting.terminal import SIMULATED, show_files, show_line, show_table
from hbfl.runs import Run
lazy from hbfl.agreement.comparison import compare


class ReliabilitySettings(InputSettings):
    # Set by the data group, and unused.
    estimator: object = Field(None, exclude=True)
    pretrain: object = Field(None, exclude=True)

    @property
    def outputs(self) -> list[str]:
        return [*super().outputs, *RELIABILITY_FILES]


def job(settings: ReliabilitySettings, folder: Path) -> None:
    with tracked_run(folder, settings) as run:
        files = assess(settings, run)
    show_files(folder, [*files, "results.json", "wandb"])


def assess(settings: InputSettings, run: Run) -> list[str]:
    """Returns the names of the files written."""
    inputs, path = Inputs(settings), settings.ratings.questionnaire
    questionnaire = read_questionnaire(path) if path else closing_answers(settings.ratings.files)
    given = inputs.all_ratings()
    if any(ratings.corrected for ratings in given):
        raise UserError(
            "These are corrections without ratings, which have no alpha. train uses them."
        )
    analyses = {
        str(ratings.feedback): analyze(ratings, inputs.agreement, settings.bootstrap, settings.seed)
        for ratings in given
    }
    note = " (simulated raters)" if inputs.simulated else ""
    figures = {name: filter_figure(analysis, note) for name, analysis in analyses.items()}
    files = []
    for name, analysis in analyses.items():
        prefix = f"{name}/" if len(analyses) > 1 else ""
        files += _store(analysis, figures[name], prefix, run)

    comparison: list[str] = []
    if len(analyses) > 1:
        tests = compare(analyses["cardinal"], analyses["pairwise"])
        run.results.update(tests)
        comparison = list(comparison_lines(tests))
    agreement, difficulty = agreement_table(analyses), None
    run.tracker.table("agreement", agreement)
    if questionnaire is not None:
        difficulty = difficulty_table(questionnaire)
        run.tracker.table("difficulty", difficulty)
        for figure, values in questionnaire.items():
            run.results.update({f"{name}/difficulty/{figure}": v for name, v in values.items()})
    systems = {}
    for name, analysis in analyses.items():
        if found := compare_systems(analysis.selection.ratings):
            prefix = f"{name}/" if len(analyses) > 1 else ""
            run.results.update({prefix + key: value for key, value in found.results().items()})
            run.tracker.table(f"{prefix}systems", table := systems_table(found))
            systems[name] = table, systems_line(found)
    run.results["simulated"] = inputs.simulated

    tips = {name: list(advice(analysis)) for name, analysis in analyses.items()}
    banner = SIMULATED if inputs.simulated else None
    page = render(
        "reliability.html",
        banner=banner,
        level=settings.ratings.level,
        analyses=analyses,
        agreement=agreement,
        comparison=comparison,
        difficulty=difficulty,
        advice=tips,
        systems=systems,
        figures=figures,
    )
    write_text(run.folder / "report.html", page)
    for table in [agreement] if difficulty is None else [agreement, difficulty]:
        show_table(list(table.columns), table.to_numpy().tolist())
    for name, analysis in analyses.items():
        show_line(f"{analysis.selection.ratings.describe()}.")
        show_line("".join(f"- {tip}\n" for tip in tips[name]))
    for table, line in systems.values():
        show_table(list(table.columns), table.to_numpy().tolist())
        show_line(line)
    for line in filter(None, [*comparison, banner]):
        show_line(line)
    return ["report.html", *files]


def _store(analysis: Analysis, figure: bytes, prefix: str, run: Run) -> list[str]:
    run.results.update({prefix + name: value for name, value in analysis.results.items()})
    run.results.update({f"{prefix}{n}_undefined": why for n, why in analysis.undefined.items()})
    tables = {"raters": analysis.raters, "disputed": analysis.disputed, "curves": analysis.curves}
    for name, table in tables.items():
        run.tracker.table(prefix + name, table)
    tables["cleaned"] = analysis.selection.kept.as_given()
    for name, table in tables.items():
        write_table(run.folder / f"{prefix}{name}.csv", table)
    write_bytes(run.folder / f"{prefix}filters.png", figure)
    run.tracker.image(f"{prefix}filters", run.folder / f"{prefix}filters.png")
    return [prefix] if prefix else [*(f"{name}.csv" for name in tables), "filters.png"]


COMMAND = Command(ReliabilitySettings, job)
