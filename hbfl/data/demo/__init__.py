"""The demo: generated German-English in two domains, and simulated raters. Never imports torch."""
