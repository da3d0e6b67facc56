"""Running a function as a Hydra command, with checked settings and one-line errors."""

import atexit
import gc
import importlib
import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from hbfl.cli.arguments import for_hydra, quoted
from hbfl.cli.errors import explain, fail, is_expected
from hbfl.io import UserError, provenance, write_text
from hbfl.pipeline.settings.base import CommandSettings, TrackedSettings, parse
from hbfl.runs.console import complain
from hbfl.runs.folder import claim, record_inputs
from hbfl.runs.ownership import owning, refuse_foreign
from hbfl.runs.run import Run, open_run
from hbfl.runs.tracking import CsvTracker, WandbTracker
lazy from hbfl.training.cluster import launched

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_KEEP_NOTHING = {"translate", "score", "evaluate", "cache"}


_sweep: ContextVar[DictConfig | None] = ContextVar("sweep", default=None)


class Command[S: CommandSettings](NamedTuple):
    """What cli/NAME.py calls `COMMAND`. Its defaults are in conf/NAME.yaml."""

    schema: type[S]
    job: Callable[[S, Path], None]  # given the settings and the run folder
    complete: Callable[[S], S] = lambda settings: settings  # with defaults that inputs imply
    preview: Callable[[S, Path], bool] = lambda *_: False  # whether it has stood in for the job
    records_inputs: bool = False  # itself, before its work begins


class Sweep(Callback):
    """Lets the launching process know its sweep, whose jobs may run elsewhere."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        record = folder / "multirun.yaml"
        try:
            if record.exists() and "hbfl" not in record.read_text("latin-1"):
                raise UserError(
                    f"{record} was not written by hbfl. Choose another hydra.sweep.dir."
                )
            if config.hydra.job.name == "train":
                refuse_foreign(folder / "report", _names("report", _report_settings(config)))
        except UserError as error:
            fail(error)  # Hydra would turn it into a warning
        _sweep.set(config)


def run_command(name: str) -> None:
    """Run the command's job once, or once for each job of a sweep."""
    if {"-h", "--help"} & set(sys.argv):  # Hydra's own way first lists all groups, slowly
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            print(hydra.compose(name, return_hydra_config=True).hydra.help.template)
        return
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages: torch reads it at first use
    gc.set_threshold(50_000)  # at the default, a quarter of the imports' time goes to collections
    # One more at the end takes a second, but without it Triton's bindings complain of leaks.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())
    os.environ["HYDRA_FULL_ERROR"] = "1"  # hand errors to us, rather than print them
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.argv[1:] = for_hydra(sys.argv[1:])

    @hydra.main(config_path=str(CONF), config_name=name, version_base="1.3")
    def launch(config: DictConfig) -> None:
        with provenance.recording():
            try:
                launch_job(config, _command(name))
            except Exception as error:
                if is_expected(error) and HydraConfig.get().mode != RunMode.MULTIRUN:
                    fail(error, _keys(name))  # before Hydra adds a line of its own
                raise

    try:
        try:
            nodes = any(re.match(r"\+*trainer\.num_nodes=(?!1$)", word) for word in sys.argv)
            with _run_folder(name), launched() if nodes else nullcontext():
                launch()
        except Exception:
            _report_sweep()
            raise
        _report_sweep()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if is_expected(error):
            fail(error, _keys(name))
        raise


@contextmanager
def _run_folder(name: str) -> Iterator[None]:
    """A command whose results go elsewhere keeps a run folder only if it is given one."""
    named = any(re.match(r"\+*hydra\.run\.dir=|-", word) for word in sys.argv[1:])
    if named or name not in _KEEP_NOTHING:
        yield
        return
    with TemporaryDirectory() as folder:
        sys.argv.append(f"hydra.run.dir={quoted(folder)}")
        yield


def _keys(name: str) -> Iterator[str]:
    """Those of a command's settings and groups, composed only if an error asks for them."""

    def paths(node: Any, prefix: str = "") -> Iterator[str]:
        for key, value in node.items() if isinstance(node, dict) else ():
            yield prefix + key
            yield from paths(value, f"{prefix}{key}.")

    GlobalHydra.instance().clear()
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        yield from [*paths(OmegaConf.to_container(hydra.compose(name))), "hydra.run.dir"]


def _command(name: str) -> Command[Any]:
    """Imported late, so that --help is quick."""
    command: Command[Any] = importlib.import_module(f"hbfl.cli.{name}").COMMAND
    return command


def _report_sweep() -> None:
    """A sweep of training jobs ends with a report, even if some failed."""
    if (config := _sweep.get()) and config.hydra.job.name == "train":
        folder = Path(config.hydra.sweep.dir)
        if not any(folder.glob("*/train.log")):
            return
        with _holding(folder / "report", "report", settings := _report_settings(config)):
            _command("report").job(settings, folder / "report")


def _report_settings(config: DictConfig) -> CommandSettings:
    logger = OmegaConf.to_container(config.logger, resolve=True)
    schema: type[CommandSettings] = _command("report").schema
    return parse(schema, {"runs": config.hydra.sweep.dir, "logger": logger})


def read_settings[S: CommandSettings](schema: type[S], config: DictConfig) -> S:
    return parse(schema, OmegaConf.to_container(config, resolve=True))


def _names(command: str, settings: CommandSettings) -> list[str]:
    return [f"{command}.log", ".hydra", "settings.json", "provenance.json", *settings.outputs]


def launch_job(config: DictConfig, command: Command[Any]) -> None:
    runtime = HydraConfig.get()
    folder, name = Path(runtime.runtime.output_dir), runtime.job.name
    swept = runtime.mode == RunMode.MULTIRUN
    try:
        try:
            settings = command.complete(read_settings(command.schema, config))
        except Exception:
            if not swept or any(folder.iterdir()):
                raise
            with owning(folder, [f"{name}.log", ".hydra"]), _logged(folder, name):
                _record_command(folder, config)  # so that the sweep's report can name the job
                raise
        holding = _holding(folder, name, settings)
        with _logging_to(logging.NullHandler()):
            if command.preview(settings, folder):
                refuse_foreign(folder, _names(name, settings))
                return
        with holding:
            if claim(folder, settings.model_dump(mode="json"), runtime.overrides.task):
                _record_command(folder, config)
            with _logged(folder, name):
                command.job(settings, folder)
            if not command.records_inputs:
                record_inputs(folder)
    except Exception as error:
        if swept:
            complain(f"Job {runtime.job.num} failed: {explain(error)}")
            if is_expected(error):
                message = f"Not all jobs of the sweep finished. In {folder}: {explain(error)}"
                raise UserError(message) from error
        raise
    finally:
        if not any("hydra.run.dir" in word for word in runtime.overrides.hydra) and not swept:
            with suppress(OSError):  # Hydra has made it, and the job left nothing there
                folder.rmdir()
                folder.parent.rmdir()


def _holding(folder: Path, name: str, settings: CommandSettings) -> AbstractContextManager[None]:
    """Hold the folder for the command `name`, unless it would write over a file of the user's."""
    names = _names(name, settings)
    for key, path in settings.paths():
        if any(path.resolve().is_relative_to((folder / own).resolve()) for own in names) or (
            key.startswith("ratings.") and path.resolve() == folder.resolve()
        ):
            raise UserError(
                f"A run in {folder} would overwrite an input or mix with it: {key}={path}. "
                "Choose another hydra.run.dir."
            )
    return owning(folder, names)


def _record_command(folder: Path, config: DictConfig) -> None:
    """What Hydra would have written, had it been allowed to."""
    runtime = HydraConfig.get()
    parts = {"config": config, "hydra": {"hydra": runtime}, "overrides": runtime.overrides.task}
    for name, part in parts.items():
        write_text(folder / ".hydra" / f"{name}.yaml", OmegaConf.to_yaml(part))


@contextmanager
def _logged(folder: Path, name: str) -> Iterator[None]:
    """Keep messages, warnings and the cause of a failure in the job's own log."""
    with closing(logging.FileHandler(folder / f"{name}.log", encoding="utf-8")) as handler:
        handler.setFormatter(logging.Formatter("%(asctime)s %(name)s %(levelname)s: %(message)s"))
        with _logging_to(handler):
            yield


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    root = logging.getLogger()
    others, root.handlers = root.handlers, [handler]
    root.setLevel(logging.INFO)
    logging.captureWarnings(True)
    try:
        yield
    except Exception:
        logging.getLogger("hbfl").exception("The job failed.")
        raise
    finally:
        root.handlers = others


def _title(job: Any) -> str:
    """The overrides that tell a job from the others of its sweep, and then the shortest."""
    record = Path(job.sweep.dir, "multirun.yaml") if job.mode == RunMode.MULTIRUN else None
    shared = OmegaConf.load(record).hydra.overrides.task if record and record.exists() else []
    words = sorted(job.overrides.task, key=lambda word: (word in shared, len(word)))
    return ",".join(words)[:120]


def tracked_run(folder: Path, config: TrackedSettings) -> AbstractContextManager[Run]:
    """Open the job's run, with one W&B run per job and one group per sweep."""
    if (logger := config.logger).kind == "csv":
        return open_run(folder, CsvTracker(folder))
    if HydraConfig.initialized():
        job = HydraConfig.get()
        kind, title = job.job.name, _title(job)
        sweep = Path(job.sweep.dir).name if job.mode == RunMode.MULTIRUN else None
    else:  # the report that follows a sweep's jobs
        kind, title, sweep = "report", "", folder.parent.name
    tracker = WandbTracker(
        folder,
        config.model_dump(mode="json", by_alias=True),
        offline=logger.offline,
        project=logger.project,
        entity=logger.entity,
        job_type=kind,
        name=logger.name or title or kind,
        group=logger.group or sweep,
    )
    return open_run(folder, tracker)
