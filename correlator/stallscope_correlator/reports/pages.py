"""HTML pages that stand alone: they run no script and fetch nothing. Each extends `templates/page.html`."""

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: object) -> str:
    """Every value is escaped, except a chart, which draws itself."""
    return _TEMPLATES.get_template(template).render(values)
