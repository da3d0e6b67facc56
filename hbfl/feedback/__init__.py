"""Rating tables: read, validate, normalise, aggregate. Never imports torch."""
