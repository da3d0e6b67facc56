"""Score translations against references, and test their difference from a baseline."""

from pathlib import Path

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import EvaluateSettings
from hbfl.runs.run import write_results
from hbfl.runs.segments import check_references, read_aligned


def job(settings: EvaluateSettings, folder: Path) -> None:
    # Late, so that --help is quick.
    from hbfl.data.languages import as_written
    from hbfl.metrics.comparison import compare
    from hbfl.metrics.sacre import check_ter_limit
    from hbfl.pipeline.scorers import make_scorers
    from hbfl.reporting.terminal import show_scores

    paths = [path for path in (settings.hypotheses, settings.baseline) if path]
    references, *outputs = read_aligned(settings.references, *paths)
    check_references(references, settings.references)
    language = as_written(settings.data.target_lang, references)
    for path, lines in zip([settings.references, *paths], [references, *outputs], strict=True):
        check_ter_limit(lines, language, path)
    results = compare(make_scorers(settings, language), references, *outputs)
    write_results(folder, results)
    show_scores(results, signatures=True)


def main() -> None:
    run_command("evaluate", EvaluateSettings, job)


if __name__ == "__main__":
    main()
