"""Turn a run or a sweep into one page, with Markdown and LaTeX tables."""

from pathlib import Path

from hbfl.cli.command import Command, tracked_run
from hbfl.io import write_bytes, write_text
from hbfl.pipeline.settings.base import TrackedSettings, UserPath
from hbfl.reporting import summary
from hbfl.reporting.page import render, to_markdown
from hbfl.reporting.runs import find_jobs
from hbfl.reporting.sweep_plots import curves_figure, swept_figures
from hbfl.reporting.tables import caveat
from hbfl.reporting.terminal import SIMULATED, show_line, show_table
from hbfl.runs import Run, warn


class ReportSettings(TrackedSettings):
    runs: UserPath

    @property
    def outputs(self) -> list[str]:
        return [*super().outputs, "report.html", "tables.md", "tables.tex", "plots"]


def job(settings: ReportSettings, folder: Path) -> None:
    with tracked_run(folder, settings) as run:
        _report(settings.runs, run)


def _report(root: Path, run: Run) -> None:
    found = find_jobs(root)
    jobs, failed = [job for job in found if job.results], [job for job in found if not job.results]
    simulated = any(job.results.get("simulated") for job in jobs)
    note, banner = (" (simulated)", SIMULATED) if simulated else ("", None)
    rated = summary.distinct_agreements(jobs)
    tables = {
        "agreement": summary.agreement_table(rated),
        "estimators": summary.estimator_table(jobs),
        "translation": summary.translation_table(jobs),
    }
    tables = {name: table for name, table in tables.items() if not table.empty}

    filters = {
        "-".join(path.relative_to(root if rated[1:] else job.folder).with_suffix("").parts): (
            path.read_bytes()
        )
        for job in rated
        for path in sorted(job.folder.glob("**/filters.png"))
    }
    marked = any(caveat(job.results) for job in jobs if "test/bleu" in job.results)
    plots = dict(swept_figures(jobs, note + " (see the caveats on test leaks)" * marked))
    if jobs and (curves := curves_figure(jobs, note)):
        plots["curves"] = curves
    firsts = {job.label(): job for job in reversed(jobs)}
    changes = {label: summary.changed_sentences(job) for label, job in reversed(firsts.items())}
    changes = {label: table for label, table in changes.items() if not table.empty}
    signatures = {key: v for job in jobs for key, v in job.results.items() if "signature/" in key}

    parts = {"tables": tables, "filters": filters, "plots": plots, "changes": changes}
    # Several seeds have no one verdict: the table has their spread.
    alone = [job for job in jobs if sum(other.label() == job.label() for other in jobs) == 1]
    verdicts = {job.label(): job.results["verdict"] for job in alone if "verdict" in job.results}
    page = render(
        "report.html",
        verdicts=verdicts,
        banner=banner,
        failed=failed,
        signatures=signatures,
        **parts,
    )
    write_text(run.folder / "report.html", page)
    markdown = list(map(to_markdown, tables.values()))
    latex = [table.to_latex(index=False, escape=True) for table in tables.values()]
    write_text(run.folder / "tables.md", "\n\n".join([*[SIMULATED] * simulated, *markdown, ""]))
    write_text(run.folder / "tables.tex", "\n\n".join([*[SIMULATED] * simulated, *latex]))
    for name, table in tables.items():
        run.tracker.table(name, table)
        show_table(list(table.columns), table.to_numpy().tolist())
    for name, image in (filters | plots).items():
        write_bytes(path := run.folder / "plots" / f"{name}.png", image)
        run.tracker.image(name, path)
    run.results.update({"runs": len(jobs), "failed": len(failed), "simulated": simulated})
    if failed:
        warn(f"Failed or unfinished: {', '.join(str(job.folder) for job in failed)}")
    if banner:
        show_line(banner)
    show_line(f"Report: {run.folder / 'report.html'}, with tables.md and tables.tex")


COMMAND = Command(ReportSettings, job)
