"""Score translations against references, and test their difference from a baseline."""

from pathlib import Path

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import EvaluateSettings
from hbfl.runs.errors import UserError
from hbfl.runs.files import read_aligned
from hbfl.runs.run import write_results


def job(settings: EvaluateSettings, folder: Path) -> None:
    # Late, so that --help is quick.
    from hbfl.metrics.comparison import compare
    from hbfl.metrics.sacre import TER_CHARACTERS
    from hbfl.pipeline.scorers import make_scorers
    from hbfl.reporting.terminal import show_scores

    paths = [path for path in (settings.hypotheses, settings.baseline) if path]
    references, *outputs = read_aligned(settings.references, *paths)
    for path, lines in zip(paths, outputs, strict=True):
        if long := [n for n, line in enumerate(lines, 1) if len(line) > TER_CHARACTERS]:
            raise UserError(
                f"{path}, line {long[0]}: TER takes at most {TER_CHARACTERS:,} characters a line."
            )
    results = compare(make_scorers(settings, settings.data.target_lang), references, *outputs)
    write_results(folder, results)
    show_scores(results, signatures=True)


def main() -> None:
    run_command("evaluate", EvaluateSettings, job)


if __name__ == "__main__":
    main()
