"""HTML pages that stand alone: they run no script and fetch nothing. Each extends `templates/page.html`."""

import jinja2


def templates_of(package: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


_TEMPLATES = templates_of(__package__)


def render(template: str, **values: object) -> str:
    """Every value is escaped, except a chart, which draws itself."""
    return _TEMPLATES.get_template(template).render(values)
