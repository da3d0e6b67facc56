"""The types and ranges of settings. Their meanings and defaults are in conf/."""
