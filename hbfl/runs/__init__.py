"""Run folders, files, the stage cache, tracking and user errors. Never imports torch."""
