"""Score translations against references, and test their difference from a baseline."""

from pathlib import Path

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import EvaluateSettings
from hbfl.runs.errors import UserError
from hbfl.runs.files import read_lines
from hbfl.runs.run import write_results


def job(settings: EvaluateSettings, folder: Path) -> None:
    # Late, so that --help is quick.
    from hbfl.metrics.comparison import compare
    from hbfl.metrics.sacre import TER_CHARACTERS
    from hbfl.pipeline.scorers import make_scorers
    from hbfl.reporting.terminal import show_scores

    if not any(references := read_lines(settings.references)):
        raise UserError(f"{settings.references} holds no text.")
    outputs = {path: read_lines(path) for path in (settings.hypotheses, settings.baseline) if path}
    count = min(map(len, [references, *outputs.values()]))
    for path, lines in outputs.items():
        if any(lines[len(references) :] + references[len(lines) :]):  # spare blank lines do no harm
            raise UserError(
                f"{path} has {len(lines)} lines but {settings.references} has {len(references)}."
            )
        if long := [n for n, line in enumerate(lines, 1) if len(line) > TER_CHARACTERS]:
            raise UserError(
                f"{path}, line {long[0]}: TER takes at most {TER_CHARACTERS:,} characters a line."
            )
    scorers = make_scorers(settings, settings.data.target_lang)
    baseline = outputs[settings.baseline][:count] if settings.baseline else None
    results = compare(scorers, references[:count], outputs[settings.hypotheses][:count], baseline)
    write_results(folder, results)
    show_scores(results, signatures=True)


def main() -> None:
    run_command("evaluate", EvaluateSettings, job)


if __name__ == "__main__":
    main()
