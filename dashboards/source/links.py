"""Builds the links between dashboards."""

from dashboards.source.queries import Json

DATA_SOURCE = "${datasource:queryparam}"
TARGETS = {
    "job": "job",
    "incident": "incident",
    "node": "node",
    "leaf": "network",
    "mount": "storage",
    "rack": "power",
    "team": "capacity",
    "search": "jobs",
}
"""Each variable that a link can set, and the dashboard that has it."""


def menu_link(title: str, name: str) -> Json:
    plain = {"type": "link", "icon": "dashboard", "tooltip": "", "tags": [], "asDropdown": False, "targetBlank": False}
    return {
        "title": title,
        "url": f"/d/stallscope-{name}?{DATA_SOURCE}",
        "keepTime": True,
        "includeVars": False,
    } | plain


def data_link(variable: str, value: str, own_range: bool = False) -> Json:
    """`value` is one of Grafana's variables for data links, such as `__field.name`."""
    if variable == "url":
        return {"title": "Open the correlator's page", "url": f"${{{value}:raw}}", "targetBlank": True}
    times = "from=${__data.fields._from}&to=${__data.fields._to}" if own_range else "${__url_time_range}"
    return {
        "title": "List its jobs" if variable == "search" else f"Open this {variable}",
        "url": f"/d/stallscope-{TARGETS[variable]}?var-{variable}=${{{value}:percentencode}}&{times}&{DATA_SOURCE}",
    }
