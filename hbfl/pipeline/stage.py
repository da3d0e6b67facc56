"""References to models, and what all stages share: seeding, LoRA, progress, fitting and storing.

A stage reads and checks its inputs when it is called, and works when its result is first used.
"""

import gc
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import torch
from pytorch_lightning import seed_everything

from hbfl.data.batching import ResumableDataModule
from hbfl.data.seen import SeenSources
from hbfl.io import Diverged, UserError, digest_texts
from hbfl.io.writing import PROGRESS, copy_file
from hbfl.kernels.heap import release_free_memory
from hbfl.models.checkpoint import CheckpointedModel
from hbfl.models.tensor_files import read_tensors, write_tensors
from hbfl.pipeline.components import bind
from hbfl.pipeline.job import Job
from hbfl.pipeline.settings.train import StageSettings
from hbfl.policies import Policy
from hbfl.runs import Results, Tracker, read_results, write_results
from hbfl.training.devices import fastest_precision
from hbfl.training.fit import CheckpointSelection, FitResult, fit
from hbfl.training.optimization import Optimization, OptimizedModule
from hbfl.training.resume import ProgressIO
from hbfl.training.trainer import make_trainer

_NAMES = {
    "pretrain": "pre-training",
    "estimator": "reward estimator",
    "imitation": "imitation",
    "adapt": "adaptation",
}
_ADAPTER = "adapter.pt"
_TITLES = {"pretrain": "Pre-training", "imitation": "Imitating", "adapt": "Adapting"}


@dataclass(frozen=True)
class Ref[M: CheckpointedModel]:
    """A policy or estimator that no stage can change: a key, and a way to load it."""

    key: str
    read: Callable[[], M]
    results: Callable[[], Results] = dict  # of the stage that makes it

    @cached_property
    def view(self) -> M:
        """The model, loaded once, to translate or score with."""
        return self.read()

    def load(self) -> M:
        """A model of the caller's own, to train. It takes the view's place in memory."""
        model = self.view
        del vars(self)["view"]
        return model


def key_of(recipe: Mapping[str, object]) -> str:
    return digest_texts([json.dumps(recipe, sort_keys=True)])


@dataclass
class Stage:
    """`trainer.*`, `optimizer=` and `schedule=` override the settings of the run's last stage."""

    job: Job
    name: str
    config: StageSettings
    inputs: Sequence[Ref[Any]] = ()
    last: bool = False

    def __post_init__(self) -> None:
        chosen = self.job.settings.model_dump(include={"optimizer", "schedule"}, exclude_none=True)
        self.config = config = self.config.model_copy(update=chosen if self.last else {})
        self.optimizer, schedule = bind(config.optimizer, "optimizer"), config.schedule or {}
        self.schedule = bind(schedule, "schedule") if schedule.get("_target_") else None
        self.options = self._trainer_options()

    def output[M: CheckpointedModel](
        self,
        kind: type[M],
        recipe: Mapping[str, object],
        train: Callable[[Path], tuple[M, Results]],
        show: Callable[[Path, Results], None],
        seconds: Callable[[], float],
        cached: bool = True,
        base: Ref[Any] | None = None,
    ) -> Ref[M]:
        """The model that `train` makes, given a folder. `recipe` has all that `config` lacks.

        Of a policy that is `base` with LoRA adapters, the cache holds only those.
        """
        job, file = self.job, f"{kind.kind}.ckpt"
        recipe = {
            **self.config.model_dump(mode="json"),
            "trainer": {name: v for name, v in self.options.items() if name not in job.hardware},
            "inputs": [ref.key for ref in self.inputs],
            "seed": job.settings.seed,
            **recipe,
        }

        held = cached and job.cache.holds(self.name, recipe)
        announce = job.plan.add(_NAMES[self.name], seconds, held)

        def store(folder: Path) -> Results:
            model, results = train(folder)
            if cached and base and isinstance(model, Policy) and model.adapter_weights():
                seen = {"hashes": torch.tensor(model.seen.hashes), "complete": model.seen.complete}
                write_tensors(folder / _ADAPTER, {"weights": model.adapter_weights(), **seen})
            else:
                model.save(folder / file)
            return results

        @cache
        def compute() -> tuple[Path, Results]:
            for ref in self.inputs:
                ref.results()
            announce()
            if cached:
                folder = job.cache.fetch(self.name, recipe, lambda f: write_results(f, store(f)))
                results = read_results(folder)
            else:
                results = store(folder := job.run.folder)
            gc.collect()  # the trainer's reference cycles hold the model and its optimiser
            release_free_memory()
            if cached and self.last:
                copy_file(folder / file, job.run.folder / file)
            prefix = "" if self.last else f"{self.name}/"
            results = {n if "/" in n else prefix + n: value for n, value in results.items()}
            job.run.results.update(results)
            show(folder, results)
            return folder, results

        def read() -> M:
            if not (base and (path := compute()[0] / _ADAPTER).exists() and cached):
                return kind.load(compute()[0] / file).to(job.device)
            model, saved = base.load(), read_tensors(path)
            model.use_lora(job.lora)
            model.load_state_dict(saved["weights"], strict=False)
            model.seen = SeenSources(saved["hashes"].numpy(), saved["complete"])
            return cast(M, model)

        return Ref(key_of(recipe), read, lambda: compute()[1])

    def seed(self) -> None:
        """Called last, so that a run is the same whether or not its inputs came from the cache."""
        seed_everything(self.job.settings.seed, verbose=False)

    def optimization(self, lr: float) -> Optimization:
        return Optimization(lr, self.optimizer.target, self.optimizer.arguments, self.schedule)

    def fit(
        self,
        model: CheckpointedModel,
        prepare: Callable[[], tuple[OptimizedModule, ResumableDataModule]],
        selection: CheckpointSelection,
        folder: Path,
        quiet: bool = False,
    ) -> FitResult:
        """Train `model` in place, in the module and on the data that `prepare` returns.

        A `quiet` fit is a brief one on the side: it logs no curves, and takes one device.
        """
        run, config = self.job.run, self.job.settings.policy
        upstream = " ".join(ref.key for ref in self.inputs)
        progress = ProgressIO(folder / PROGRESS / f"{self.name}.pt", upstream)
        title, options, tracker = (
            _TITLES.get(self.name, self.name.title()),
            self.options,
            run.tracker,
        )
        if quiet:
            index = self.job.device.index
            alone = {"devices": 1 if index is None else [index], "num_nodes": 1}
            options, tracker = options | alone, Tracker()
        self.seed()
        if isinstance(model, Policy):
            model.micro_batch_tokens = config.micro_batch_tokens
            model.use_lora(self.job.lora)
        try:
            return fit(*prepare(), options, tracker, selection, title, progress, not quiet)
        except Diverged as error:
            if folder != run.folder:
                raise
            model.save(folder / f"{model.kind}.ckpt")
            raise UserError(f"{error} The best {model.kind} so far is in {folder}.") from error

    def _trainer_options(self) -> dict[str, Any]:
        options = self.config.trainer.model_dump(exclude_none=True) | self.job.hardware
        if self.last:
            overrides = self.job.settings.trainer.model_dump(exclude_none=True)
            if overrides.keys() & {"max_steps", "max_epochs"}:  # a length replaces the default one
                options |= {"max_steps": -1, "max_epochs": -1}
            if isinstance(options.get("val_check_interval"), int):  # it counts batches, not updates
                options["val_check_interval"] *= overrides.get("accumulate_grad_batches", 1)
            options |= overrides
        if options.get("precision") == "auto":
            options["precision"] = fastest_precision(self.job.device)
        make_trainer(options)  # to refuse bad options before any work
        return options
