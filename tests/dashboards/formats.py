"""A field's settings, and its values as text, for the sketches."""

from datetime import datetime
from html import escape

SCALED = {
    "binBps": (1024, "iB/s"),
    "bytes": (1024, "iB"),
    "watt": (1000, "W"),
    "cps": (1000, "c/s"),
    "short": (1000, ""),
}
SUFFIXES = {"percent": "%", "celsius": " °C", "ms": " ms", "s": " s", "Mbits": " Mb/s", "flowlpm": " L/min"}


def config(panel, name):
    """A field's settings, after the overrides that match it."""
    settings = dict(panel["fieldConfig"]["defaults"])
    for override in panel["fieldConfig"]["overrides"]:
        if override["matcher"]["id"] == "byRegexp" or override["matcher"]["options"] == name:
            settings |= {each["id"]: each["value"] for each in override["properties"]}
    return settings


def text(value, settings):
    unit = settings.get("unit", "")
    if value is None or isinstance(value, str | datetime):
        return escape(settings["noValue"] if value is None else str(value).removesuffix("+00:00"))
    if unit in SCALED:
        base, name = SCALED[unit]
        power = sum(abs(value) >= base**each for each in range(1, 5))
        return f"{value / base**power:.3g} {' KMGT'[power]}{name}".replace("  i", " ")
    value, unit = (100 * value, "percent") if unit == "percentunit" else (value, unit)
    return f"{round(value, 0 if abs(value) > 100 else 2):g}{SUFFIXES.get(unit, unit.partition(':')[2])}"
