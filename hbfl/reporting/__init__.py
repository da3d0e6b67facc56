"""Showing results: tables, plots and pages. Never imports torch."""
