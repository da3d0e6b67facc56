"""List the cached stages, or delete those that no run has used for a while."""

from pathlib import Path

from pydantic import NonNegativeFloat
from rich.filesize import decimal

from hbfl.cli.command import Command
from hbfl.pipeline.settings.base import CommandSettings, UserPath
from hbfl.reporting.terminal import show_line, show_table
from hbfl.runs import write_results
from hbfl.runs.cache import StageCache


class CacheSettings(CommandSettings):
    cache_dir: UserPath
    prune: NonNegativeFloat | None


def job(settings: CacheSettings, folder: Path) -> None:
    cache, days = StageCache(settings.cache_dir), settings.prune
    idle = [e for e in cache.entries() if days is not None and e.idle_days >= days]
    pruned = list(filter(cache.prune, idle))
    kept = cache.entries()
    size, freed = (sum(entry.size for entry in entries) for entries in (kept, pruned))
    rows = (
        [str(entry.folder.relative_to(cache.root)), decimal(entry.size), f"{entry.idle_days:.1f}"]
        for entry in kept
    )
    show_table(["Stage", "Size", "Days unused"], rows)
    if days is not None:
        show_line(f"Deleted {len(pruned)} stages, {decimal(freed)}.")
    show_line(f"{cache.root} holds {len(kept)} stages, {decimal(size)}.")
    write_results(folder, {"stages": len(kept), "bytes": size, "pruned": len(pruned)})


COMMAND = Command(CacheSettings, job)
