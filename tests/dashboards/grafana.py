"""What Grafana does with a dashboard's queries, as far as its documentation says. It stands in for no drawing."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import reduce
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "dashboards"
EVERY = [json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))]
DASHBOARDS = {each["uid"].removeprefix("stallscope-"): each for each in EVERY if each["uid"] != "stallscope-self"}
UNITS_S = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
# Grafana rounds an interval below each of these seconds to the step beside it.
ROUNDING = (
    *((1.5, 1), (3.5, 2), (7.5, 5), (12.5, 10), (17.5, 15), (25, 20), (45, 30), (90, 60), (210, 120), (450, 300)),
    *((750, 600), (1050, 900), (1500, 1200), (2700, 1800), (5400, 3600), (9000, 7200), (16_200, 10_800)),
    *((32_400, 21_600), (86_400, 43_200), (604_800, 86_400), (1_814_400, 604_800), (3_628_800, 2_592_000)),
)


@dataclass(frozen=True)
class View:
    """A dashboard as someone has opened it. A variable that is not given is All, or empty."""

    name: str
    since: float
    until: float
    values: dict = field(default_factory=dict)

    @property
    def dashboard(self):
        return DASHBOARDS[self.name]

    def queries(self):
        """Each query that it sends, by what it is for, with the format that Grafana expects of it."""
        for variable in self.dashboard["templating"]["list"]:
            if variable["type"] == "query":
                yield f"variable {variable['name']}", self._expanded(variable["query"], {}), "variable"
        for annotation in self.dashboard["annotations"]["list"]:
            yield f"annotation {annotation['name']}", self._expanded(annotation["target"]["rawSql"], {}), "annotation"
        for panel in self.dashboard["panels"]:
            if "rawSql" in (target := panel["targets"][0]):
                yield panel["title"], self._expanded(target["rawSql"], panel), target["format"]

    def load(self, connection):
        """Each table as a list of rows, and each chart as its series' values by time."""
        found = {title: shaped(shape, *ask(connection, sql, title)) for title, sql, shape in self.queries()}
        return found | {
            panel["title"]: reduce(_transformed, panel["transformations"], found[self._source(panel)["title"]])
            for panel in self.dashboard["panels"]
        }

    def step_s(self, panel):
        panel = self._source(panel)
        wanted = (self.until - self.since) / panel.get("maxDataPoints", 1000)
        finest = _seconds(panel.get("interval", "1s"))
        return max(finest, next(step for below, step in ROUNDING if wanted < below))

    def _source(self, panel):
        number = panel.get("targets", [{}])[0].get("panelId")
        return next((each for each in self.dashboard["panels"] if each["id"] == number), panel)

    def _expanded(self, sql, panel):
        step_s = self.step_s(panel)
        unit, unit_s = next(each for each in UNITS_S.items() if step_s >= each[1])
        values = {variable["name"]: self._quoted(variable) for variable in self.dashboard["templating"]["list"]}
        values |= {"__interval": f"{step_s // unit_s}{unit}", "__interval_ms": str(step_s * 1000)}
        sql = re.sub(r"\$(\w+)", lambda found: values.get(found[1], found[0]), sql)
        return re.sub(r"\$(\w+)\(([^)]*)\)", lambda found: self._macro(found[1], found[2].split(",")), sql)

    def _quoted(self, variable):
        value = self.values.get(variable["name"])
        if not variable.get("multi"):
            return (value or "").replace("'", "''")
        return ",".join("'" + each.replace("'", "''") + "'" for each in value) if value else variable["allValue"]

    def _macro(self, name, arguments):
        since, until = (f"'{_rfc_3339(moment)}'" for moment in (self.since, self.until))
        if name == "__timeGroupAlias":
            step = f"{_seconds(arguments[1].strip()):.6g}" if "d" in arguments[1] else _seconds(arguments[1].strip())
            return f'floor(extract(epoch from {arguments[0]})/{step})*{step} AS "time"'
        between = f"{arguments[0]} BETWEEN {since} AND {until}"
        return {"__timeFrom": since, "__timeTo": until, "__timeFilter": between}[name]


def ask(connection, sql, title):
    """As a simple query with results in text, which is how both of Grafana's drivers send it."""
    try:
        cursor = connection.execute(sql, prepare=False)
    except Exception as error:
        error.add_note(f"in {title!r}")
        raise
    rows = [[float(cell) if isinstance(cell, Decimal) else cell for cell in row] for row in cursor.fetchall()]
    return [column.name for column in cursor.description], rows


def shaped(shape, columns, rows):
    """Raises on what Grafana would refuse or misread."""
    assert len(set(columns)) == len(columns), columns
    assert not [cell for row in rows for cell in row if isinstance(cell, float) and not abs(cell) < 1e300], columns
    needed = {"variable": ["__text", "__value"], "annotation": ["time", "timeend", "text", "tags"]}
    assert columns == needed.get(shape, columns)
    if shape in needed:
        assert None not in [cell for row in rows for cell in row], columns
    return _series(columns, rows) if shape == "time_series" else [dict(zip(columns, row, strict=True)) for row in rows]


def _series(columns, rows):
    assert columns[0] == "time"
    times = [row[0].timestamp() if isinstance(row[0], datetime) else float(row[0]) for row in rows]
    assert times == sorted(times)
    series = {}
    for time, (_, *cells) in zip(times, rows, strict=True):
        for name, value in [cells] if columns[1:] == ["metric", "value"] else zip(columns[1:], cells, strict=True):
            assert isinstance(name, str)
            assert isinstance(value, int | float | None), f"{name} would become a label"
            assert time not in series.setdefault(name, {}), f"{name} has two values at one time"
            series[name][time] = value
    return dict(sorted(series.items())) if "metric" in columns else series


def _transformed(series, transformation):
    match transformation:
        case {"id": "filterFieldsByName", "options": {"include": {"names": names}}}:
            return {name: points for name, points in series.items() if name in names}
        case {"id": "filterFieldsByName", "options": {"include": {"pattern": pattern}}}:
            return {name: points for name, points in series.items() if re.search(pattern.strip("/"), name)}
        case {"id": "renameByRegex", "options": {"regex": pattern, "renamePattern": "$1"}}:
            return {re.fullmatch(pattern, name)[1]: points for name, points in series.items()}
    raise NotImplementedError(transformation)


def _seconds(interval):
    return int(interval[:-1]) * UNITS_S[interval[-1]]


def _rfc_3339(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
