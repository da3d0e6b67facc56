"""Score translations against references, and test their difference from a baseline."""

from pathlib import Path

from hbfl.cli.command import Command
from hbfl.data.languages import as_written
from hbfl.io import UserError
from hbfl.io.segments import check_references, read_aligned
from hbfl.metrics.comparison import compare
from hbfl.metrics.sacre import check_ter_limit
from hbfl.pipeline.scorers import make_scorers
from hbfl.pipeline.settings.base import Languages, MetricSettings, UserPath
from hbfl.reporting.terminal import show_scores
from hbfl.runs import write_results


class EvaluateSettings(MetricSettings):
    hypotheses: UserPath
    references: UserPath
    baseline: UserPath | None
    sources: UserPath | None
    data: Languages


def job(settings: EvaluateSettings, folder: Path) -> None:
    paths = [path for path in (settings.hypotheses, settings.baseline) if path]
    references, *outputs = read_aligned(settings.references, *paths)
    check_references(references, settings.references)
    language = as_written(settings.data.target_lang, references)
    for path, lines in zip([settings.references, *paths], [references, *outputs], strict=True):
        check_ter_limit(lines, language, path)
    if not settings.sources and (own := [name for name in settings.metrics if "." in name]):
        raise UserError(f"{own[0]} scores translations by their sources: give sources=FILE.")
    sources = read_aligned(settings.references, settings.sources)[1] if settings.sources else []
    test, baseline = outputs[0], outputs[1] if settings.baseline else None
    results = compare(make_scorers(settings, language), references, test, baseline, sources)
    write_results(folder, results)
    show_scores(results, signatures=True)


COMMAND = Command(EvaluateSettings, job)
