"""Opens the dashboards of `_large_store` over the SQL port, and measures what that costs."""

import os
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from tests.benchmarks import _large_store
from tests.benchmarks._large_accounts import DAY, HOUR, YEAR
from tests.dashboards.grafana import DASHBOARDS, View

RANGES = {"hour": HOUR, "day": DAY, "30 days": 30 * DAY}
BY_TEAM = "SELECT team, sum(gpu_ms) / 3.6e6 FROM team_usage(to_timestamp({}), to_timestamp({})) GROUP BY team"
YEAR_BY_TEAM = "a year by team"


class Visitor:
    def __init__(self, connection, correlator_pid):
        self._connection = connection
        self._threads = Path(f"/proc/{correlator_pid}/task")
        [(incident,)] = connection.execute("SELECT arg_max(id, start_time) FROM incidents").fetchall()
        self._values = {"job": _large_store.LARGEST_JOB, "node": "gpu01", "incident": incident}

    def open_each(self, until, ranges, pause_s=0):
        """What it costs to open each dashboard, by its name and range."""
        costs = {}
        for name, span in product(DASHBOARDS, ranges):
            with self._timed(costs, (name, span)):
                _, found = self._view(name, until, span).open(self._connection)
            assert 2 * sum(bool(each.rows) for each in found.values()) > len(found), f"most of {name} is empty"
            time.sleep(pause_s)
        with self._timed(costs, YEAR_BY_TEAM):
            assert self._connection.execute(BY_TEAM.format(until - YEAR, until)).fetchall()
        return costs

    def open_each_row(self, until):
        """What it then costs to open each collapsed row, by its dashboard, range and title."""
        costs = {}
        for name, span in product(DASHBOARDS, RANGES):
            view = self._view(name, until, span)
            values, _ = view.variables(self._connection)
            for row in (each for each in view.dashboard["panels"] if each["type"] == "row"):
                with self._timed(costs, (name, span, row["title"])):
                    for panel in row["panels"]:
                        view.ask(self._connection, panel, values)
        return costs

    def _view(self, name, until, span):
        return View(name, until - RANGES[span], until, self._values)

    @contextmanager
    def _timed(self, costs, key):
        """The seconds that passed, and the workers' CPU seconds."""
        began, spent = time.perf_counter(), self._cpu_s()
        yield
        costs[key] = time.perf_counter() - began, self._cpu_s() - spent

    def _cpu_s(self):
        workers = " ".join(path.read_text() for path in self._threads.glob("*/children")).split()
        ticks = (int(each) for pid in workers for each in Path("/proc", pid, "stat").read_text().split()[13:15])
        return sum(ticks) / os.sysconf("SC_CLK_TCK")
