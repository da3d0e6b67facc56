"""The one fit loop: callbacks, optimisers, resuming and ranks."""
