"""Running a function as a Hydra command, with checked settings and one-line errors."""

import logging
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hbfl.pipeline.settings import LoggerSettings, Section, parse
from hbfl.runs.console import console
from hbfl.runs.errors import UserError
from hbfl.runs.files import remove
from hbfl.runs.folder import claim, exclusive, record_inputs
from hbfl.runs.run import Run, open_run
from hbfl.runs.tracking import CsvTracker, WandbTracker

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_EXPECTED = UserError, HydraException, OmegaConfBaseException, OSError, MemoryError
_HYDRA_DRAFT = ".hydra-next"  # hydra.output_subdir, which Hydra fills before a job can refuse

S = TypeVar("S", bound=Section)


class Sweep(Callback):
    """Lets the launching process know its sweep, whose jobs may run elsewhere."""

    config: DictConfig | None = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        Sweep.config = config


def run_command(
    name: str,
    schema: type[S],
    job: Callable[[S, Path], None],
    after_sweep: Callable[[LoggerSettings, Path], None] | None = None,
    records_inputs: bool = False,
) -> None:
    """Call `job` with the settings of conf/NAME.yaml and the run folder, once per job.

    `after_sweep` gets the sweep's folder, even if some jobs failed.
    """
    if {"-h", "--help"} & set(sys.argv):  # Hydra's own way first lists all groups, slowly
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            print(hydra.compose(name, return_hydra_config=True).hydra.help.template)
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # hand errors to us, rather than print them
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Hydra takes -m only before or after all overrides.
    sys.argv[1:] = sorted(sys.argv[1:], key=lambda word: word not in ("-m", "--multirun"))

    @hydra.main(config_path=str(CONF), config_name=name, version_base="1.3")
    def launch(config: DictConfig) -> None:
        _launch(config, schema, job, records_inputs)

    def sum_up() -> None:
        if after_sweep and (config := Sweep.config):
            logger = parse(LoggerSettings, OmegaConf.to_container(config.logger, resolve=True))
            after_sweep(logger, Path(config.hydra.sweep.dir))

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


def _launch(
    config: DictConfig, schema: type[S], job: Callable[[S, Path], None], records_inputs: bool
) -> None:
    logging.captureWarnings(True)  # into the run's log file
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        with exclusive(folder):
            try:
                settings = parse(schema, OmegaConf.to_container(config, resolve=True))
                claim(folder, settings.model_dump(mode="json"))
                remove(folder / ".hydra")
            finally:
                if (folder / _HYDRA_DRAFT).exists() and not (folder / ".hydra").exists():
                    (folder / _HYDRA_DRAFT).rename(folder / ".hydra")
                remove(folder / _HYDRA_DRAFT)
            job(settings, folder)
            if not records_inputs:
                record_inputs(folder)
    except Exception as error:
        # A sweep carries on after a failure, so the cause belongs in this job's own log.
        logging.getLogger("hbfl").exception("The job failed.")
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            console.print(f"Job {HydraConfig.get().job.num} failed: {_explain(error)}")
            if isinstance(error, _EXPECTED):
                message = f"Not all jobs of the sweep finished. In {folder}: {_explain(error)}"
                raise UserError(message) from error
        elif isinstance(error, _EXPECTED):
            _fail(error)  # before Hydra adds a line of its own
        raise


def _fail(error: Exception) -> NoReturn:
    console.print(f"Error: {_explain(error)}", style="red")
    sys.exit(1)


def _explain(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job."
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
