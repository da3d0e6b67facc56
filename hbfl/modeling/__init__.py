"""What policies and estimators share: checkpoints, vocabularies, hub models and training."""

import os

# PyTorch then puts large tensors on huge pages, which saves most of the time spent on page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
