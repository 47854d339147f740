"""Picks panels, columns and series out of the dashboards' results."""

from tests.dashboards.grafana import View, panels
from tests.dashboards.seeded import BEGAN, ENDED

DAY = 86_400
CONGESTED, CALM = BEGAN + 180, BEGAN + 60


def panel(connection, name, title, since=BEGAN, until=ENDED, **values):
    """The series or rows of the panel whose title begins so."""
    view = View(name, since, until, values)
    found = titled({each["title"]: each for each in panels(view.dashboard)}, title)
    result = view.ask(connection, found, view.variables(connection)[0])
    return result.series or result.rows


def titled(results, start):
    if start in results:
        return results[start]
    [result] = [result for title, result in results.items() if title.startswith(start)]
    return result


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def highest(series, moment):
    return max(series, key=lambda name: series[name].get(moment) or 0)
