"""Translate a file or standard input with a policy checkpoint, one line out for each line in."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import TranslateSettings
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.files import arriving_lines
from hbfl.runs.run import write_results
from hbfl.runs.segments import check_segments, read_segments
from hbfl.runs.writing import check_output, write_lines

_RERANKED = 5  # the least beam that reranking chooses for itself


def job(settings: TranslateSettings, folder: Path) -> None:
    if settings.policy.checkpoint is None:
        raise UserError("policy.checkpoint must be set.")
    blocks = [read_segments(settings.input)] if settings.input else _standard_input()
    if settings.output:
        inputs = settings.input, settings.policy.checkpoint, settings.estimator.checkpoint
        check_output(settings.output, *filter(None, inputs))
    counts = Counter({"lines": 0, "cut_sources": 0, "cut_outputs": 0})
    translator, device = _translator(settings, settings.policy.checkpoint, counts)
    say(f"Device: {device}")
    translated = map(translator, blocks)
    if settings.output:
        write_lines(settings.output, (line for block in translated for line in block))
        say(f"Wrote {counts['lines']:,} lines to {settings.output}")
    else:
        for block in translated:
            sys.stdout.buffer.write("".join(f"{line}\n" for line in block).encode())
            sys.stdout.flush()
    write_results(folder, {**counts, "device": device})


def _standard_input() -> Iterator[list[str]]:
    for number, block in enumerate(arriving_lines(sys.stdin.fileno())):
        if not number:
            check_segments(block, "Standard input")
        yield block


def _translator(
    settings: TranslateSettings, checkpoint: Path, counts: Counter[str]
) -> tuple[Callable[[list[str]], list[str]], str]:
    # Late, so that --help and bad input skip torch.
    from hbfl.modeling.devices import describe_device
    from hbfl.modeling.quiet import quiet_libraries
    from hbfl.modeling.trainer import autocast, find_device
    from hbfl.policies import load_policy, translate
    from hbfl.policies.rerank import rerank
    from hbfl.rewards import load_estimator

    quiet_libraries()
    device, config = find_device(accelerator=settings.accelerator), settings.policy
    policy, judge = load_policy(checkpoint).to(device), settings.estimator.checkpoint
    estimator = load_estimator(judge).to(device) if judge else None
    if estimator and policy.languages:
        estimator.check_languages(policy.languages, "estimator.checkpoint", "the policy translates")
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

    return translator, describe_device(device)


def main() -> None:
    run_command("translate", TranslateSettings, job)


if __name__ == "__main__":
    main()
