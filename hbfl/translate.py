"""Translate a file with a policy checkpoint, one line out for each line in."""

from pathlib import Path

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import TranslateSettings
from hbfl.reporting.terminal import show_line
from hbfl.runs.errors import UserError
from hbfl.runs.files import check_output, read_lines, write_lines
from hbfl.runs.run import write_results


def job(settings: TranslateSettings, folder: Path) -> None:
    config = settings.policy
    if config.checkpoint is None:
        raise UserError("policy.checkpoint must be set.")
    sources = read_lines(settings.input)
    check_output(settings.output, settings.input, config.checkpoint)

    # Late, so that --help and bad input skip torch.
    from hbfl.modeling.fit import autocast, find_device
    from hbfl.modeling.quiet import quiet_libraries
    from hbfl.policies import load_policy, translate

    quiet_libraries()
    policy = load_policy(config.checkpoint).to(find_device(accelerator=settings.accelerator))
    with autocast(policy.device, settings.precision):
        result = translate(policy, sources, config.beam_size, config.max_length_ratio)
    write_lines(settings.output, result.texts)
    result.report_cuts()
    cuts = {"cut_sources": result.cut_sources, "cut_outputs": result.cut_outputs}
    write_results(folder, {"lines": len(sources), **cuts})
    show_line(f"Wrote {len(sources):,} lines to {settings.output}")


def main() -> None:
    run_command("translate", TranslateSettings, job)


if __name__ == "__main__":
    main()
