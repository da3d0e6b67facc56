"""The common Hugging Face families, run on real tokens only and on each shared prefix once.

The weights stay in the library's model; only the order of the work differs. There is no dropout.
"""

from hbfl.policies.packed.families import FAMILIES
from hbfl.policies.packed.transformer import PackedTransformer

__all__ = ["FAMILIES", "PackedTransformer"]
