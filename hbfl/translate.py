"""Translate a file or standard input with a policy checkpoint, one line out for each line in."""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import TranslateSettings
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.files import arriving_lines, check_output, read_lines, write_lines
from hbfl.runs.run import write_results

_RERANKED = 5  # the least beam that reranking chooses for itself


def job(settings: TranslateSettings, folder: Path) -> None:
    if settings.policy.checkpoint is None:
        raise UserError("policy.checkpoint must be set.")
    blocks = [read_lines(settings.input)] if settings.input else arriving_lines(sys.stdin.fileno())
    if settings.output:
        inputs = settings.input, settings.policy.checkpoint, settings.estimator.checkpoint
        check_output(settings.output, *filter(None, inputs))
    counts = Counter({"lines": 0, "cut_sources": 0, "cut_outputs": 0})
    translated = map(_translator(settings, settings.policy.checkpoint, counts), blocks)
    if settings.output:
        write_lines(settings.output, (line for block in translated for line in block))
        say(f"Wrote {counts['lines']:,} lines to {settings.output}")
    else:
        for block in translated:
            sys.stdout.buffer.write("".join(f"{line}\n" for line in block).encode())
            sys.stdout.flush()
    write_results(folder, dict(counts))


def _translator(
    settings: TranslateSettings, checkpoint: Path, counts: Counter[str]
) -> Callable[[list[str]], list[str]]:
    # Late, so that --help and bad input skip torch.
    from hbfl.modeling.quiet import quiet_libraries
    from hbfl.modeling.trainer import autocast, find_device
    from hbfl.policies import load_policy, translate
    from hbfl.policies.rerank import rerank
    from hbfl.rewards import load_estimator

    quiet_libraries()
    device, config = find_device(accelerator=settings.accelerator), settings.policy
    policy, judge = load_policy(checkpoint).to(device), settings.estimator.checkpoint
    estimator = load_estimator(judge).to(device) if judge else None
    width = config.beam_size or max(policy.beam_size, _RERANKED if estimator else 1)

    def translator(sources: list[str]) -> list[str]:
        with autocast(device, settings.precision):
            found = translate(
                policy, sources, width, config.max_length_ratio, width if judge else 1
            )
            texts = rerank(sources, found.n_best, estimator.score) if estimator else found.texts
        found.report_cuts()
        counts.update(
            lines=len(texts), cut_sources=found.cut_sources, cut_outputs=found.cut_outputs
        )
        return texts

    return translator


def main() -> None:
    run_command("translate", TranslateSettings, job)


if __name__ == "__main__":
    main()
