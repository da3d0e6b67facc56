"""List the cached stages, or delete those that no run has used for a while."""

from pathlib import Path

from rich.filesize import decimal

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import CacheSettings
from hbfl.reporting.terminal import show_line, show_table
from hbfl.runs.cache import StageCache
from hbfl.runs.run import write_results


def job(settings: CacheSettings, folder: Path) -> None:
    cache, days = StageCache(settings.cache_dir), settings.prune
    pruned = [
        e for e in cache.entries() if days is not None and e.idle_days >= days and cache.prune(e)
    ]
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


def main() -> None:
    run_command("cache", CacheSettings, job)


if __name__ == "__main__":
    main()
