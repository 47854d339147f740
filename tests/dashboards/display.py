"""Runs panels' results through `@grafana/data`, the library with which Grafana prepares them for drawing."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import need

PACKAGES = Path(__file__).with_name("schema")


def need_packages():
    need("node")
    if not (PACKAGES / "node_modules/@grafana/data").exists():
        pytest.skip("needs `npm ci --prefix tests/dashboards/schema`")


def displayed(cases):
    """For each panel and data frame: the `message`, `tiles` or `fields` that Grafana would show."""
    need_packages()
    given = json.dumps([{"panel": panel, "frame": frame} for panel, frame in cases])
    run = subprocess.run(["node", PACKAGES / "display.cjs"], input=given, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(run.stdout)
