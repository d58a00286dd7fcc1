"""HTML from templates, in which users' text stays text."""

from pathlib import Path

import jinja2

from war_env.text import printable


def render(template: Path, /, **values: object) -> str:
    """A template may include the files beside it."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(template.parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["elo"] = "{:+z.0f}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(template.name).render(values)


def _as_text(value: object) -> object:
    """Spell out control characters. A macro's output is a subclass of str, and already safe."""
    return printable(value) if type(value) is str else value
