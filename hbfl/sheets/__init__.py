"""Choosing what to rate, and laying it out for raters."""
