"""Can these ratings be trusted? Alpha, intervals, tests and filters. Never imports torch."""
