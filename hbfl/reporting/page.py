"""HTML pages and Markdown tables. Every value is escaped, so users' text stays text."""

import base64
import re

import jinja2
import pandas as pd

from hbfl.io.writing import one_line
from hbfl.reporting.tables import number
from hbfl.runs.console import printable

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("hbfl.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["base64"] = lambda raw: base64.b64encode(raw).decode()
_templates.filters["cell"] = lambda cell: number(cell, ".2f") if isinstance(cell, float) else cell


def render(template: str, **context: object) -> str:
    return _templates.get_template(template).render(context)


def to_markdown(table: pd.DataFrame) -> str:
    def escape(cell: object) -> str:
        return re.sub(r"[\\|<>\[\]`$&]", r"\\\g<0>", printable(one_line(str(cell))))

    return table.map(escape).rename(columns=escape).to_markdown(index=False, disable_numparse=True)
