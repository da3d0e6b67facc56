"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

import base64

import jinja2

from hbfl.reporting.terminal import number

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
