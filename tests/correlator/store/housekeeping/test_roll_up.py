import random

import polars as pl
import pytest

from stallscope_collector.tables import TABLES
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.housekeeping.roll_up import add_minutes, roll_up
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.roll_up_columns import SUMMARISED
from tests.support.history import DAY, HOUR, MIDNIGHT, MINUTE, add, ask, at

T = MIDNIGHT


def gpu(second, **values):
    return {"time": T + second, "node": "a", "gpu": "x"} | values


def test_a_minute_keeps_means_peaks_bits_and_coverage(store):
    first = gpu(1, power_w=100, clock_reasons=4, ecc_corrected=1, ecc_corrected_total=1)
    add(
        store,
        "gpu",
        [first, gpu(2), gpu(60, power_w=300, clock_reasons=128, ecc_corrected=2, ecc_corrected_total=3), gpu(61)],
    )
    roll_up(store)
    columns = "power_w, power_w_min, power_w_max, clock_reasons, ecc_corrected, ecc_corrected_total, covered_ms"
    assert ask(store, f"SELECT {columns} FROM gpu_minutes ORDER BY time") == [
        (200, 100, 300, 132, 3, 3, 3000),
        (None, None, None, None, None, None, 1000),
    ]
    assert ask(store, f"SELECT {columns} FROM gpu_hours") == [(200, 100, 300, 132, 3, 3, 4000)]


def test_levels_are_weighted_by_time_and_counters_keep_their_peak_rate(store):
    rows = [(9, 9000, 10, 900), (10, 1000, 0, 500)]
    names = "interval_ms", "in_flight", "read_kib"
    add(
        store,
        "disk",
        [{"time": T + second, "node": "a", **dict(zip(names, rest, strict=True))} for second, *rest in rows],
    )
    roll_up(store)
    assert ask(store, "SELECT in_flight, read_kib, read_kib_peak_per_s, covered_ms FROM disk_hours") == [
        (9, 1400, 500, 10_000)
    ]


def test_a_polled_device_keeps_one_row_with_its_worst_status(store):
    for second, status, watts in ((10, "warning", 100), (20, "critical", 100), (30, "ok", 400), (70, "ok", 600)):
        add(store, "circuit", [{"time": T + second, "node": "m", "target": "pdu", "status": status, "power_w": watts}])
        roll_up(store)
    found = "SELECT status, power_w, samples, covered_ms FROM circuit_{} ORDER BY time"
    assert ask(store, found.format("minutes")) == [("critical", 200, 3, 60_000), ("ok", 600, 1, 60_000)]
    assert ask(store, found.format("hours")) == [("critical", 400, 4, 120_000)]


def test_no_total_changes_in_whatever_order_rows_come(store):
    chance = random.Random(1)
    batches = [
        [
            {"time": T + second, "node": node, "interval_ms": chance.randint(900, 1100)}
            | {"reads": chance.choice([None, chance.randrange(999)]), "in_flight": chance.randrange(99)}
            for second in range(start, start + 610, 2)
        ]
        for node in "ab"
        for start in range(0, 2 * HOUR, 610)
    ]
    chance.shuffle(batches)
    for batch in batches:
        add(store, "disk", batch)
        if chance.random() < 0.6:
            roll_up(store)
        compact(store)
    roll_up(store)
    for name, step in (("minutes", "1 minute"), ("hours", "1 hour")):
        raw = ask(
            store,
            f"""SELECT epoch(time_bucket('{step}', time - INTERVAL 1 SECOND)), node, sum(reads), max(in_flight),
            count(*), weighted_avg(in_flight, interval_ms) FROM disk GROUP BY ALL ORDER BY ALL""",
        )
        rolled = ask(
            store, f"SELECT epoch(time), node, reads, in_flight_max, samples, in_flight FROM disk_{name} ORDER BY ALL"
        )
        assert [row[:-1] for row in rolled] == [row[:-1] for row in raw]
        assert [row[-1] for row in rolled] == pytest.approx([row[-1] for row in raw], rel=1e-5)


def test_every_table_has_the_same_columns_at_every_resolution(store):
    for table in SUMMARISED:
        values = {name: 1 if column.limits else "x" for name, column in TABLES[table].columns.items()}
        add(store, table, [{"time": T + 1, "node": "a", **values}])
    roll_up(store)
    with open_views(store.folder) as views:
        for table in SUMMARISED:
            [raw] = views.execute(f"FROM {table}_over({at(T)}, {at(T + 60)})").fetchall()
            [hour] = views.execute(f"FROM {table}_hours").fetchall()
            assert raw[1:-2] == pytest.approx(hour[1:-1]), table


@pytest.mark.parametrize(
    ("arguments", "raw_from", "expected"),
    [
        (f"{at(T)}, {at(T + 10 * MINUTE)}", 0, (1, 600, 600)),
        (f"{at(T)}, {at(T + HOUR)}", 0, (60, 20, 1200)),
        (f"{at(T)}, {at(T + 3 * DAY)}", 0, (3600, 1, 1200)),
        (f"{at(T)}, {at(T + HOUR)}, step := '1 second'", 0, (1, 1200, 1200)),
        (f"{at(T)}, {at(T + 10 * MINUTE)}", T + 1, (60, 10, 600)),
    ],
)
def test_the_resolution_suits_the_range_and_what_is_left(store, arguments, raw_from, expected):
    add(store, "gpu", [gpu(second, ecc_corrected=1) for second in range(1, 1201)])
    roll_up(store)
    with store.change() as change:
        change.manifest.raw_from = raw_from
    assert ask(store, f"SELECT resolution_s, count(*), sum(ecc_corrected) FROM gpu_over({arguments}) GROUP BY ALL") == [
        expected
    ]


def test_a_range_opens_no_file_outside_it(store):
    for start in (0, HOUR):
        add(store, "gpu", [gpu(start + second) for second in range(1, 10 + start // MINUTE)])
    (store.folder / store.manifest.loose[-1].path).write_bytes(b"not Parquet")
    assert ask(store, f"SELECT count(*) FROM gpu_over({at(T)}, {at(T + MINUTE)})") == [(9,)]


def test_minutes_can_be_written_without_raw_rows(store):
    minutes = pl.DataFrame(
        [gpu(minute, power_w=300, power_w_max=700, temperature_c=60) for minute in range(0, HOUR, MINUTE)]
    )
    with store.change() as change:
        add_minutes(change, "gpu", minutes)
    assert ask(store, "SELECT power_w, power_w_max, temperature_c_max, covered_ms FROM gpu_hours") == [
        (300, 700, 60, 3_600_000)
    ]
    assert ask(store, "SELECT installed_ms FROM capacity('-infinity', 'infinity')") == [(3_600_000,)]


@pytest.mark.parametrize(
    ("table", "counter", "device", "known_to_agents"),
    [
        ("mount", "read_kib", {"file_system": "nas:/data"}, {"fs_type": "nfs4", "mount_point": "/data"}),
        ("rdma_port", "tx_kib", {"device": "mlx5_0", "port": 1}, {"interface": "ib0", "link_layer": "infiniband"}),
    ],
)
def test_a_device_that_exporters_and_then_its_agent_report_counts_once(store, table, counter, device, known_to_agents):
    def rows(seconds, each_s, **labels):
        read = {"node": "a", "interval_ms": 1000 * each_s, counter: 10 * each_s}
        return [read | device | labels | {"time": T + second} for second in range(each_s, seconds + 1, each_s)]

    for some in rows(90, each_s=30), rows(180, each_s=1, **known_to_agents):
        add(store, table, some)
        roll_up(store)
    # Exporters had all of the first minute, and half of the second.
    assert ask(store, f"SELECT {counter} * 1000 / interval_ms FROM {table}_minutes") == [(10,)] * 3
    assert ask(store, f"SELECT {counter} FROM {table}_minutes ORDER BY time LIMIT 1") == [(600,)]
    assert ask(store, f"SELECT {', '.join(known_to_agents)} FROM {table}_hours") == [(*known_to_agents.values(),)]
