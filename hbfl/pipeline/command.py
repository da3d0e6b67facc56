"""Running a function as a Hydra command, with checked settings and one-line errors."""

import errno
import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hbfl.pipeline.settings import CommandSettings, LoggerSettings, ReportSettings, Section, parse
from hbfl.runs.console import complain
from hbfl.runs.errors import UserError
from hbfl.runs.folder import claim, record_inputs
from hbfl.runs.ownership import owning, refuse_foreign
from hbfl.runs.run import Run, open_run
from hbfl.runs.tracking import CsvTracker, WandbTracker
from hbfl.runs.writing import write_text

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_EXPECTED = UserError, HydraException, OmegaConfBaseException, OSError, MemoryError
# PyTorch raises a bare RuntimeError for some of these.
_FULL_GPU = re.compile(r"(CUDA|HIP|MPS)\b.*out of memory|CU(BLAS|DNN)_STATUS_ALLOC_FAILED")
_FULL_RAM = re.compile("DefaultCPUAllocator")

S = TypeVar("S", bound=CommandSettings)


class Sweep(Callback):
    """Lets the launching process know its sweep, whose jobs may run elsewhere."""

    config: DictConfig | None = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        record = folder / "multirun.yaml"
        try:
            if record.exists() and "_target_: hbfl." not in record.read_text("latin-1"):
                raise UserError(
                    f"{record} was not written by hbfl. Choose another hydra.sweep.dir."
                )
            if config.hydra.job.name == "train":
                report = ReportSettings(runs=folder, logger=_logger(config))
                refuse_foreign(folder / "report", _names("report", report))
        except UserError as error:
            _fail(error)  # Hydra would turn it into a warning
        Sweep.config = config


def run_command(
    name: str,
    schema: type[S],
    job: Callable[[S, Path], None],
    after_sweep: Callable[[LoggerSettings, Path], None] | None = None,
    records_inputs: bool = False,
    complete: Callable[[S], S] = lambda settings: settings,
) -> None:
    """Call `job` with the settings of conf/NAME.yaml and the run folder, once per job.

    `after_sweep` gets the sweep's folder, even if some jobs failed. `complete` may change the
    defaults that depend on what was given.
    """
    if {"-h", "--help"} & set(sys.argv):  # Hydra's own way first lists all groups, slowly
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            print(hydra.compose(name, return_hydra_config=True).hydra.help.template)
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # hand errors to us, rather than print them
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Hydra takes -m only before or after all overrides.
    sys.argv[1:] = sorted(sys.argv[1:], key=lambda word: word not in ("-m", "--multirun"))

    @hydra.main(config_path=str(CONF), config_name=name, version_base="1.3")
    def launch(config: DictConfig) -> None:
        _launch(config, lambda: complete(read_settings(schema, config)), job, records_inputs)

    def sum_up() -> None:
        if after_sweep and (config := Sweep.config):
            after_sweep(_logger(config), Path(config.hydra.sweep.dir))

    try:
        try:
            launch()
        except Exception:
            sum_up()
            raise
        sum_up()
    except _EXPECTED as error:
        _fail(error)
    except KeyboardInterrupt:
        sys.exit(130)


def read_settings(schema: type[S], config: DictConfig) -> S:
    return parse(schema, OmegaConf.to_container(config, resolve=True))


def _logger(config: DictConfig) -> LoggerSettings:
    return parse(LoggerSettings, OmegaConf.to_container(config.logger, resolve=True), "logger")


def _names(command: str, settings: CommandSettings) -> list[str]:
    return [f"{command}.log", ".hydra", "settings.json", "provenance.json", *settings.outputs]


def _launch(
    config: DictConfig,
    configure: Callable[[], S],
    job: Callable[[S, Path], None],
    records_inputs: bool,
) -> None:
    runtime = HydraConfig.get()
    folder, name = Path(runtime.runtime.output_dir), runtime.job.name
    swept = runtime.mode == RunMode.MULTIRUN
    try:
        try:
            settings = configure()
        except Exception:
            if not swept or any(folder.iterdir()):
                raise
            with owning(folder, [f"{name}.log", ".hydra"]), _logged(folder, name):
                _record_command(folder, config)  # so that the sweep's report can name the job
                raise
        with holding(folder, name, settings):
            if claim(folder, settings.model_dump(mode="json"), runtime.overrides.task):
                _record_command(folder, config)
            with _logged(folder, name):
                job(settings, folder)
            if not records_inputs:
                record_inputs(folder)
    except Exception as error:
        expected = isinstance(error, _EXPECTED) or _lacks_memory(error)
        if swept:
            complain(f"Job {runtime.job.num} failed: {_explain(error)}")
            if expected:
                message = f"Not all jobs of the sweep finished. In {folder}: {_explain(error)}"
                raise UserError(message) from error
        elif expected:
            _fail(error)  # before Hydra adds a line of its own
        raise


def holding(folder: Path, name: str, settings: CommandSettings) -> AbstractContextManager[None]:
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
    root = logging.getLogger()
    with closing(logging.FileHandler(folder / f"{name}.log", encoding="utf-8")) as handler:
        handler.setFormatter(
            logging.Formatter("[%(asctime)s][%(name)s][%(levelname)s] %(message)s")
        )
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


def _fail(error: Exception) -> NoReturn:
    complain(f"Error: {_explain(error)}")
    sys.exit(1)


def _lacks_memory(error: Exception) -> bool:
    return any(pattern.search(str(error)) for pattern in (_FULL_GPU, _FULL_RAM))


def _explain(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if _FULL_GPU.search(str(error)):
        return (
            "The GPU is out of memory. Stop other programs on it (nvidia-smi lists them), or "
            "choose a free one with CUDA_VISIBLE_DEVICES. In training, policy.lora=16 needs less."
        )
    if isinstance(error, MemoryError) or _FULL_RAM.search(str(error)):
        return "There is not enough memory for this job."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"Cannot write {error.filename or 'a temporary file or a log'}: {error.strerror}."
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot parse {error.override}. Settings are key=value; quote a value with "
            "special characters or accents: \"key='value'\"."
        )
    if isinstance(error, MissingConfigException) and error.options:
        return f"There is no {error.missing_cfg_file}. Choose from: {', '.join(error.options)}."
    if unknown := re.match(r"Could not override '(.+?)'\.", first_line):
        if unknown[1] == "experiment":
            return "Experiments need a plus sign: +experiment=NAME."
        if "trainer." in unknown[1]:
            return (
                f"{unknown[1]} has no default. If Lightning has that option, write +{unknown[1]}."
            )
        return f"Unknown setting {unknown[1]}. --help lists the settings."
    if first_line.startswith("Ambiguous value"):
        return f"{first_line}: add -m to sweep over it, or quote it."
    return " ".join(str(error).split()) if isinstance(error, UserError) else first_line


def tracked_run(
    folder: Path, logger: LoggerSettings, config: Section
) -> AbstractContextManager[Run]:
    """Open the job's run, with one W&B run per job and one group per sweep."""
    if logger.kind == "csv":
        return open_run(folder, CsvTracker(folder))
    if HydraConfig.initialized():
        job = HydraConfig.get()
        kind, title = job.job.name, job.job.override_dirname[:120]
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
