"""Checks a query's result as Grafana's PostgreSQL data source would, and turns it into the same data frame."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

NEEDED = {"variable": ["__text", "__value"], "annotation": ["time", "timeend", "text", "tags"]}
TYPES = {1184: "time", 1114: "time", 1082: "time", 16: "boolean"} | dict.fromkeys(
    (20, 21, 23, 700, 701, 1700), "number"
)
"""By PostgreSQL's type. All else is a string."""
FAILED = {"fields": []}
"""The frame of a query that failed, and also of one that gave no rows."""


@dataclass(frozen=True)
class Result:
    rows: list
    series: dict
    """For a chart: each series' values by Unix time, without the gaps."""
    frame: dict

    @classmethod
    def of(cls, title, shape, description, rows, steps):
        """It raises on what Grafana would refuse or misread. `steps` are the times that Grafana fills with null."""
        types = {column[0]: TYPES.get(column[1], "string") for column in description}
        assert len(types) == len(description), "two columns have the same name"
        rows = [
            {name: float(cell) if isinstance(cell, Decimal) else cell for name, cell in zip(types, row, strict=True)}
            for row in rows
        ]
        assert all(abs(cell) < 1e300 for row in rows for cell in row.values() if isinstance(cell, float))
        if needed := NEEDED.get(title.partition(" ")[0]):
            assert list(types) == needed
            assert not [row for row in rows if None in row.values()]
        if not rows:
            return cls(rows, {}, FAILED)
        if shape == "time_series":
            return cls(rows, *_wide(types, rows, steps))
        fields = [
            {"name": name, "type": kind, "values": [_json(row[name]) for row in rows]} for name, kind in types.items()
        ]
        return cls(rows, {}, {"fields": fields})


def _wide(types, rows, steps):
    """Text columns become labels, and a single one called `metric` becomes the series' name."""
    assert next(iter(types)) == "time"
    times = [row["time"].timestamp() if isinstance(row["time"], datetime) else row["time"] for row in rows]
    assert times == sorted(times)
    assert not steps or set(times) <= set(steps), "Grafana would move or drop these points"
    labels = [name for name, kind in types.items() if kind == "string"]
    numbers = [name for name, kind in types.items() if kind == "number" and name != "time"]
    assert 1 + len(labels) + len(numbers) == len(types)
    points = {}
    for time, row in zip(times, rows, strict=True):
        for name in numbers:
            key = name, *(row[label] for label in labels)
            assert None not in key
            assert time not in points.setdefault(key, {}), f"{key} has two values at one time"
            points[key][time] = row[name]
    times = steps or sorted(set(times))
    series, fields = {}, [{"name": "Time", "type": "time", "values": [1000 * time for time in times]}]
    for name, *words in sorted(points) if labels else points:
        values = points[name, *words]
        named = (
            {"name": words[0]}
            if labels == ["metric"]
            else {"name": name, "labels": dict(zip(labels, words, strict=True))}
        )
        fields.append(named | {"type": "number", "values": [values.get(time) for time in times]})
        series["/".join(words) or name] = {time: value for time, value in values.items() if value is not None}
    return series, {"fields": fields}


def _json(cell):
    assert isinstance(cell, datetime) or not isinstance(cell, date | list | dict), "it would be shown badly"
    return 1000 * cell.timestamp() if isinstance(cell, datetime) else cell
