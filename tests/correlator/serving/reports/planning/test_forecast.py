"""When GPUs, power and storage bandwidth run out."""

import random

import pytest

from stallscope_correlator.common.records.wiring import SharedPart, Wiring
from tests.support.planning import at, job, minutes, node, pick, printed, query, report, words, write

DAYS, FIRST = 35, -14
"""From two weeks before `MIDNIGHT` to 22 March."""


def forecast(folder, values, ceiling=100):
    """The last value is that of 22 March."""
    series = f"""
        SELECT 'gpus' AS resource, 'c' AS name, DATE '2026-03-22' - {len(values)} + number::INT AS day, value,
            {ceiling}::DOUBLE AS ceiling
        FROM unnest({values}) WITH ORDINALITY AS given(value, number)
    """
    [row] = query(write(folder), f"WITH series AS ({series}) FROM forecast(series)")
    return row


def test_steady_growth_of_each_resource_gives_its_date(tmp_path):
    def daily(rows):
        return [row for day in range(FIRST, FIRST + DAYS) for row in rows(day, 24 * day, 24 * day + 13)]

    def moved(day, *hours):
        return minutes(
            *hours, file_system="nas:/d", interval_ms=60_000, written_kib=0, read_kib=(day + 15) * 58_593_750
        )

    write(
        tmp_path,
        node("n1", 24 * FIRST, 24 * (FIRST + DAYS), gpus=100),
        *(
            record
            for day in range(FIRST, FIRST + DAYS)
            for record in job(str(day), 24 * day, 24 * day + 24, 40 + 2 * day)
        ),
        Wiring(node="n1", kind="rack", part="r1", start_time=at(0)),
        SharedPart(kind="rack", part="r1", rated_w=40_000, start_time=0),
        node_power=daily(lambda day, *hours: minutes(*hours, target="bmc", host="n1", power_w=15_000 + 1000 * day)),
        mount=daily(moved),
    )
    rated = ("--mount-rating", "nas:/d=55")
    assert pick(report("forecast", tmp_path, *rated), "resource", "level", "change_per_week", "expected_date") == [
        ("rack power", 35, 7, "2026-03-27"),
        ("gpus", 80, 14, "2026-04-01"),
        ("storage", 35, 7, "2026-04-11"),
    ]
    assert "Bandwidth of nas:/d: cannot tell: no limit is known" in words("forecast", tmp_path)
    assert printed("forecast", tmp_path, "--format", "html").count("<title>trend</title>") == 3
    [gpus] = query(tmp_path, "FROM run_out('2026-01-01', '2026-04-01') WHERE resource = 'gpus'")
    assert gpus["expected_date"] == "2026-04-01"


def test_noise_and_weekends_widen_the_range_around_the_true_date(tmp_path):
    chance = random.Random(1)
    row = forecast(tmp_path, [20 + day + chance.gauss(0, 3) - 15 * (day % 7 > 4) for day in range(56)])
    assert row["earliest_date"] < "2026-04-16" < row["latest_date"]
    assert "2026-04-10" < row["expected_date"] < "2026-04-22"


@pytest.mark.parametrize(
    ("values", "outlook"),
    [
        ([*range(50, 84)], "cannot tell: under five weeks of data"),
        ([50] * 35, "not within 140 days"),
        ([*range(90, 55, -1)], "not within 140 days"),
        ([50] * 7 + [80] * 7 + [45] * 7 + [70] * 7 + [60] * 7, "cannot tell: no steady growth"),
        ([120] * 7, "already full"),
    ],
)
def test_there_is_no_date_without_steady_growth(tmp_path, values, outlook):
    assert pick([forecast(tmp_path, values)], "outlook", "expected_date") == [(outlook, None)]
