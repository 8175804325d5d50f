"""The HTML templates in this folder. Whatever is put into them is escaped."""

import re
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup, escape

_HYPHENED = re.compile(r"\d{4}-\d\d-\d\d|(?<= )-[\d.]+|\b\d\w{0,9}-\w{1,12}\b")


def render(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(**content)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__, "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["prose"] = _prose
    return environment


def _prose(text: str) -> Markup:
    """Text in which no line breaks within a date or a name like 2-linear2d, or after a sign."""
    return Markup(_HYPHENED.sub(r'<span class="whole">\g<0></span>', str(escape(text))))
