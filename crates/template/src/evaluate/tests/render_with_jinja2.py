"""Renders templates with Jinja2. Reads `{"data": ..., "sources": [...]}` and writes the list of results, as JSON."""

import json
import sys

import jinja2

environment = jinja2.Environment(
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
)


def render(source: str, data: dict[str, object]) -> str:
    try:
        return environment.from_string(source).render(data)
    except (jinja2.TemplateError, TypeError, ValueError) as error:
        return f"Jinja2 failed: {error}"


request = json.load(sys.stdin)
json.dump([render(source, request["data"]) for source in request["sources"]], sys.stdout)
