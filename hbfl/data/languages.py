"""Language codes as users and models write them."""

import re
from typing import Any

import pycountry


def find_language(code: str) -> Any:
    """The ISO 639 entry for a code like de, deu, pt-BR or deu_Latn, or None."""
    base = re.split("[-_]", code.lower())[0]
    return pycountry.languages.get(**{"alpha_2" if len(base) == 2 else "alpha_3": base})
