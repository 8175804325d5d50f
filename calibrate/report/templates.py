"""The HTML templates in this folder. Whatever is put into them is escaped."""

from functools import cache
from typing import Any

import jinja2


def render(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(**content)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__, "")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
