"""XLIFF and TMX as tables: `source`, `target`, any `mt`, and a column for each language."""

from pathlib import Path
from typing import Any

import pandas as pd
lazy from lxml import etree
lazy from translate.misc.xml_helpers import parse_xml
lazy from translate.storage import tmx, xliff, xliff2

from hbfl.io.errors import UserError
from hbfl.io.reading import read_bytes

_CODES = [f"{{*}}{tag}" for tag in ("bpt", "ept", "it", "ph", "ut")]  # the document's own markup
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def read_bitext(path: Path) -> pd.DataFrame:
    try:
        root = parse_xml(raw := read_bytes(path))
        is_tmx, old = etree.QName(root).localname == "tmx", root.get("version", "1") < "2"
        store: Any = tmx.tmxfile if is_tmx else xliff.Xliff1File if old else xliff2.Xliff2File
        document = store.parsestring(raw)
    except (AssertionError, LookupError, SyntaxError, ValueError) as error:
        raise UserError(f"{path} is not valid XLIFF or TMX. {error}") from error
    etree.strip_elements(document.document, *_CODES, with_tail=False)
    units = [unit for unit in document.units if unit.istranslatable()]
    rows = [_tmx_row(unit) if is_tmx else _xliff_row(unit, document) for unit in units]
    table = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
    return table.dropna(axis=1, how="all").fillna("")


def _tmx_row(unit: Any) -> dict[str, str | None]:
    texts = {
        node.get(_LANGUAGE) or node.get("lang"): unit.getNodeText(node)
        for node in unit.getlanguageNodes()
    }
    return {"source": unit.source, "target": unit.target if len(texts) == 2 else None, **texts}


def _xliff_row(unit: Any, document: Any) -> dict[str, str | None]:
    """A proposal for another source is a fuzzy match, and not what the translator corrected."""
    offered = unit.getalttrans() if hasattr(unit, "getalttrans") else []
    proposal = next((other.target for other in offered if other.source == unit.source), None)
    texts = {document.getsourcelanguage(): unit.source, document.gettargetlanguage(): unit.target}
    named = {language: text for language, text in texts.items() if language}
    return {"source": unit.source, "target": unit.target, "mt": proposal, **named}
