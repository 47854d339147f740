"""Sends a dashboard's queries as Grafana's documentation and source say that Grafana does."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tests.dashboards.results import Result

FOLDER = Path(__file__).parents[2] / "dashboards"
EVERY = [json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))]
DASHBOARDS = {each["uid"].removeprefix("stallscope-"): each for each in EVERY if each["uid"] != "stallscope-self"}


def panels(dashboard):
    """With those of its collapsed rows, and without the rows themselves."""
    return [panel for each in dashboard["panels"] for panel in each.get("panels", [each])]


@dataclass(frozen=True)
class View:
    """A dashboard as someone has opened it. A variable that is not given has its default."""

    name: str
    since: float
    until: float
    values: dict = field(default_factory=dict)

    @property
    def dashboard(self):
        return DASHBOARDS[self.name]

    def load(self, connection):
        """Each result by the title of what asked for it, once every collapsed row has been opened too."""
        values, found = self.open(connection)
        collapsed = [panel for panel in panels(self.dashboard) if panel["title"] not in found]
        return found | {panel["title"]: self.ask(connection, panel, values) for panel in collapsed}

    def open(self, connection):
        """The variables, and the results of the queries that are sent at once."""
        values, found = self.variables(connection)
        for each in self.dashboard["annotations"]["list"]:
            title = f"annotation {each['name']}"
            found[title] = self._ask(connection, title, each["target"], values)
        shown = [panel for panel in self.dashboard["panels"] if panel["type"] != "row"]
        return values, found | {panel["title"]: self.ask(connection, panel, values) for panel in shown}

    def variables(self, connection):
        """Each variable as it stands in SQL, and the results of their queries."""
        values, results = {}, {}
        for variable in self.dashboard["templating"]["list"][1:]:
            name, default = variable["name"], variable.get("current", {}).get("value", "")
            if variable["type"] == "query":
                title, target = f"variable {name}", {"rawSql": variable["query"], "format": "table"}
                results[title] = self._ask(connection, title, target, values)
                default = next((row["__value"] for row in results[title].rows), "")
            if variable.get("multi"):
                chosen = [f"'{_escaped(each)}'" for each in self.values.get(name, ())]
                values[name] = ",".join(chosen) or variable["allValue"]
            else:
                values[name] = _escaped(default if variable.get("skipUrlSync") else self.values.get(name, default))
        return values, results

    def ask(self, connection, panel, values):
        return self._ask(connection, panel["title"], panel["targets"][0], values)

    def _ask(self, connection, title, target, values):
        sql = re.sub(r"\$(\w+)", lambda found: values.get(found[1], found[0]), target["rawSql"])
        filled = re.search(r"\$__timeGroupAlias\(\w+, '(\d+)s', NULL\)", sql)
        sql = re.sub(r"\$(\w+)\(([^)]*)\)", lambda found: self._macro(found[1], found[2].split(",")), sql)
        try:
            cursor = connection.execute(sql)
            steps = filled and self._steps(int(filled[1]))
            return Result.of(title, target["format"], cursor.description, cursor.fetchall(), steps)
        except Exception as error:
            error.add_note(f"in {title!r} of {self.name}")
            raise

    def _steps(self, step_s):
        return range(int(self.since) // step_s * step_s, int(self.until) + 1, step_s)

    def _macro(self, name, arguments):
        since, until = (f"'{_rfc_3339(moment)}'" for moment in (self.since, self.until))
        if name == "__timeGroupAlias":
            step_s = int(arguments[1].strip(" 's"))
            return f'floor(extract(epoch from {arguments[0]})/{step_s})*{step_s} AS "time"'
        between = f"{arguments[0]} BETWEEN {since} AND {until}"
        return {"__timeFrom": since, "__timeTo": until, "__timeFilter": between}[name]


def _escaped(text):
    return text.replace("'", "''")


def _rfc_3339(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
