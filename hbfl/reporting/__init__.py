"""Showing results: tables for the terminal. Never imports torch."""
