"""Translate a file or standard input with a policy, one line out for each line in."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, NonNegativeFloat

from hbfl.cli.command import Command
from hbfl.io import UserError, check_output, read_text, write_lines
from hbfl.io.reading import arriving_lines
from hbfl.io.segments import check_segments, read_segments
from hbfl.pipeline.components import as_reward, bind
from hbfl.pipeline.settings.base import (
    CommandSettings,
    DecodingSettings,
    Languages,
    Precision,
    Section,
    UserPath,
)
from hbfl.runs import read_results, say, write_results
lazy from hbfl.data.languages import base_language, identify
lazy from hbfl.policies import load_policy, named_policy, translate
lazy from hbfl.policies.rerank import rerank
lazy from hbfl.rewards import load_estimator
lazy from hbfl.rewards.base import collect
lazy from hbfl.training.devices import autocast, describe_device, find_device
lazy from hbfl.training.quiet import quiet_libraries

Stream = Annotated[UserPath | None, BeforeValidator(lambda value: None if value == "-" else value)]
_RERANKED = 5  # the beam that reranking takes for a greedy model


class RerankerSettings(Section):
    checkpoint: UserPath | None
    rank_penalty: NonNegativeFloat | None


class ModelSettings(DecodingSettings):
    name: str | None


class TranslateSettings(CommandSettings):
    input: Stream
    output: Stream
    accelerator: str
    policy: ModelSettings
    data: Languages
    reward: dict[str, Any]
    estimator: RerankerSettings
    precision: Precision


def job(settings: TranslateSettings, folder: Path) -> None:
    settings = _best_system(settings)
    if bool(settings.policy.checkpoint) == bool(settings.policy.name):
        raise UserError("Give one model: policy.checkpoint or policy.name.")
    if settings.estimator.checkpoint and settings.reward["_target_"]:
        raise UserError("Give one reranker: estimator.checkpoint or reward._target_.")
    blocks = [read_segments(settings.input)] if settings.input else _standard_input()
    if settings.output:
        inputs = settings.input, settings.policy.checkpoint, settings.estimator.checkpoint
        check_output(settings.output, *filter(None, inputs))
    counts = Counter({"lines": 0, "cut_sources": 0, "cut_outputs": 0})
    translator, device = _translator(settings, counts)
    translated = map(translator, blocks)
    if settings.output:
        write_lines(settings.output, (line for block in translated for line in block))
        say(f"Wrote {counts['lines']:,} lines to {settings.output}")
    else:
        for block in translated:
            sys.stdout.buffer.write("".join(f"{line}\n" for line in block).encode())
            sys.stdout.flush()
    write_results(folder, {**counts, "device": device})


def _best_system(settings: TranslateSettings) -> TranslateSettings:
    """A run's folder stands for its policy and search, reranked if that validated better."""
    run, policy, estimator = settings.policy.checkpoint, settings.policy, settings.estimator
    if not (run and run.is_dir()):
        return settings
    if not all((run / name).exists() for name in ("policy.ckpt", "results.json", "settings.json")):
        raise UserError(f"{run} is no folder of a finished run with a policy.ckpt.")
    try:
        results, used = read_results(run), json.loads(read_text(run / "settings.json"))["policy"]
    except (LookupError, ValueError) as error:
        raise UserError(f"The record of {run} is damaged. Give {run / 'policy.ckpt'}.") from error
    if results.get("stopped"):
        raise UserError(f"The run in {run} stopped before it trained a policy.")
    search = {name: given or used[name] for name, given in policy.decoding.items()}
    policy = policy.model_copy(update={**search, "checkpoint": run / "policy.ckpt"})
    if results.get("rerank/chosen") and not (estimator.checkpoint or settings.reward["_target_"]):
        say("Reranking by the run's estimator, which validated better than the model alone.")
        given = estimator.rank_penalty
        penalty = results["rerank/rank_penalty"] if given is None else given
        tuned = {"checkpoint": run / "estimator.ckpt", "rank_penalty": penalty}
        estimator = estimator.model_copy(update=tuned)
    return settings.model_copy(update={"policy": policy, "estimator": estimator})


def _standard_input() -> Iterator[list[str]]:
    for number, block in enumerate(arriving_lines(sys.stdin.fileno())):
        if not number:
            check_segments(block, "Standard input")
        yield block


def _translator(
    settings: TranslateSettings, counts: Counter[str]
) -> tuple[Callable[[list[str]], list[str]], str]:
    quiet_libraries()
    device, config = find_device(accelerator=settings.accelerator), settings.policy
    languages = settings.data.source_lang, settings.data.target_lang
    path, name = config.checkpoint, str(config.name)
    policy = (load_policy(path) if path else named_policy(name, *languages)).to(device)
    reward: Callable[..., Any] | None = None
    if settings.estimator.checkpoint:
        estimator = load_estimator(settings.estimator.checkpoint).to(device)
        if policy.languages:
            estimator.check_languages(policy.languages, "the policy translates")
        reward = estimator.score
    elif settings.reward["_target_"]:
        reward = partial(collect, as_reward(bind(settings.reward, "reward"), "reward"))
    width = config.beam_size or (
        _RERANKED if reward and policy.beam_size == 1 else policy.beam_size
    )

    def translator(sources: list[str]) -> list[str]:
        if not path and not counts["lines"]:  # nobody may have set the languages
            if (seen := identify(sources)) == base_language(languages[1]) != languages[0]:
                raise UserError(
                    f"The input is in {seen} already. Set data.source_lang and data.target_lang."
                )
            say(f"Translating from {languages[0]} to {languages[1]}")
        with autocast(device, settings.precision):
            found = translate(
                policy, sources, width, config.max_length_ratio, width if reward else 1
            )
            texts, penalty = found.texts, settings.estimator.rank_penalty or 0.0
            if reward:
                texts = rerank(sources, found.n_best, reward, penalty)
        found.report_cuts()
        counts.update(cut_sources=found.cut_sources, cut_outputs=found.cut_outputs)
        counts.update(lines=len(texts))
        return texts

    return translator, describe_device(device)


COMMAND = Command(TranslateSettings, job)
