"""Choose translations worth rating, and lay them out for raters."""

from pathlib import Path

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import StudySettings
from hbfl.reporting.terminal import show_files, show_line
from hbfl.runs.run import write_results


def job(settings: StudySettings, folder: Path) -> None:
    from hbfl.pipeline.study import study  # late, so that --help and bad settings are quick

    write_results(folder, results := study(settings, folder))
    show_line("{items:,} items for {raters} raters: {rows:,} answers in all.".format_map(results))
    show_files(folder, ["sheets", "label_studio", "key.csv"])
    show_line("Send each rater their workbook, or make a Label Studio project of each task file.")
    show_line("Keep key.csv, which names the systems. With the filled workbooks back:")
    show_line(f"hbfl reliability ratings.path={folder}/sheets ratings.texts={folder}/key.csv")


def main() -> None:
    run_command("study", StudySettings, job)


if __name__ == "__main__":
    main()
