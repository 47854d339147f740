"""Against a real Prometheus, whose limit on samples is too low for a whole page."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import polars as pl
import pytest

from stallscope_collector.machine import recording
from stallscope_correlator.analysis.state import RULES_VERSION
from stallscope_correlator.app.pipeline import Pipeline, catch_up
from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.common.settings.prometheus import PrometheusSettings
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.inputs.prometheus.reader import reader_for
from stallscope_correlator.store.housekeeping.retention import Retention
from stallscope_correlator.store.schemas import IMPORTED as IMPORTED_ROWS
from stallscope_correlator.store.writer import open_store
from tests.support.prometheus import TRAINING, prometheus, victoria_metrics

pytestmark = pytest.mark.slow

IMPORTED = (
    *(f"FROM {view} WHERE time < '2026-02-01' ORDER BY ALL" for view in ("ledger", "timeline_minutes", "gpu_hours")),
    "FROM usage('2025-12-01'::TIMESTAMPTZ, '2026-02-01'::TIMESTAMPTZ) ORDER BY ALL",
    "FROM stalls WHERE start_time < '2026-02-01' ORDER BY ALL",
)


@pytest.fixture(scope="module")
def agents_minute(history):
    """The exporter was scraped on the recording's node too, from ten minutes before its agent until after."""
    header, ticks = recording.read(EXAMPLE)
    minute = (next(ticks).time - history.began) // 60
    history.gpu(header.host, 0, (minute - 10, minute + 5), TRAINING, hpc_job=4104)
    return minute


@pytest.fixture(scope="module")
def url(history, agents_minute, tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("prometheus"), history, "--query.max-samples=5000") as url:
        yield url


@pytest.fixture(scope="module")
def site(new_site, url):
    site = new_site()
    site.import_jobs()
    site.said = site.import_from(url)
    site.booked = site.gpu_minutes()
    return site


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("sound", {"working": 80}),
        ("idle", {"working": 50, "idle": 30}),
        ("hung", {"working": 50, "hang": 30}),
        ("broken", {"working": 50, "hardware": 30}),
        ("fallen", {"working": 50, "hardware": 30}),
        ("hot", {"working": 65, "thermal": 15}),
        ("reads", {"working": 65, "storage": 15}),
        ("puzzle", {"working": 65, "unknown": 15}),
        ("wire", {"working": 130, "network": 30}),
        ("gap", {"working": 50, "unmeasured": 30}),
        ("stuck", {"working": 50, "unmeasured": 30}),
        ("wild", {"working": 50, "unmeasured": 30}),
        ("mig", {"unmeasured": 40}),
        ("half", {"working": 25, "idle": 15}),
        ("late", {"startup": 9, "working": 66}),
        ("left", {"unmeasured": 40}),
        ("71", {"working": 40}),
        ("72", {"startup": 10, "idle": 30}),
        ("lab/notebook-0", {"startup": 10, "idle": 30}),
    ],
)
def test_each_gpu_minute_is_booked_once(site, job, expected):
    """The first readings of a stall, and the 2 % for which a training GPU is not busy, are `underused`."""
    booked = site.booked[job]
    assert sum(booked.values()) == pytest.approx(sum(expected.values()))
    assert {state: booked.get(state, 0) for state in expected} == pytest.approx(expected, abs=4)


def test_reports_add_up_to_the_schedulers_hours(site):
    [(granted,)] = site.rows("SELECT sum(gpus * epoch(end_time - start_time)) / 3600 FROM grants")
    usage, of_the_pod = site.report("usage", "--from", "2025-12-01", "--to", "2026-02-01"), 40 / 60
    assert sum(row["allocated_gpu_hours"] for row in usage) == pytest.approx(granted + of_the_pod)
    lost = {row["cause"]: row["lost_gpu_hours"] for row in site.report("losses")}
    assert lost["storage"] == pytest.approx(15 / 60, abs=0.03)


def test_a_verdict_names_the_part_the_resolution_and_what_was_missing(site):
    shown = " ".join(site.run("explain", "hot").split())
    assert "GPU 1 on hot is slowed by heat" in shown
    assert "Judged from the history in Prometheus" in shown
    assert "not measured: gpu_activity, clock_reasons, pressure" in shown
    assert site.rows("SELECT part FROM stalls WHERE job = 'fallen' AND cause = 'hardware'") == [("GPU-fallen-1",)]
    assert site.rows("SELECT gpu, xid FROM imported_gpus WHERE xid > 0") == [("GPU-fallen-1", 79)]
    assert site.rows("SELECT DISTINCT rules_version FROM ledger WHERE state = 'working'") == [(RULES_VERSION,)]


def test_a_stall_over_midnight_is_booked_once(site):
    query = "SELECT epoch(start_time), epoch(end_time) FROM stalls WHERE job = '72' ORDER BY 1"
    [(first, cut), (resumed, last)] = site.rows(query)
    assert (cut, cut % 86_400) == (resumed, 0)
    assert last - first == pytest.approx(site.booked["72"]["idle"] * 60, abs=5)


def test_readings_are_as_the_devices_gave_them(site):
    assert site.rows("SELECT DISTINCT power_w, utilisation_pct FROM gpu_minutes WHERE node = 'mig'") == [(650, None)]
    assert site.rows("SELECT max(temperature_c), max(utilisation_pct) FROM gpu_minutes WHERE node = 'wild'") == [
        (65, 98)
    ]
    pressures = (
        "SELECT node, max(io_pressure_ms) FROM host_minutes WHERE io_pressure_ms > 99 GROUP BY node ORDER BY node"
    )
    assert site.rows(pressures) == [("puzzle", 600), ("reads", 30_000)]
    assert site.rows("SELECT count(tx_kib) > 70, count(transmit_wait_ticks) FROM rdma_port_minutes") == [(True, 0)]
    assert site.rows("SELECT model, count(*) FROM inventory WHERE node = 'kube' GROUP BY ALL") == [
        ("NVIDIA H100 80GB HBM3", 2)
    ]
    assert "dropped: 60." in site.said


def test_doing_it_again_changes_nothing_even_if_progress_was_forgotten(site, url):
    before = site.manifest()
    (site.data / "prometheus.json").unlink()
    assert "Nothing new" in site.import_from(url)
    assert site.manifest() == before


@pytest.fixture(scope="module")
def watched(new_site, url):
    """An agent has reported since. The history comes in two parts, one beside a correlator, and the jobs after it."""
    site = new_site()
    replay([EXAMPLE], site.data, startup_grace_s=600)
    site.import_from(url, minutes=(12, 15))
    with open_store(site.data) as store, ThreadPoolExecutor() as command:
        correlator, importing = Pipeline(store, 600), command.submit(site.import_from, url)
        while wait([importing], 0.1).not_done:
            correlator.run_live()
        importing.result()
    assert "Booked" in site.import_jobs()
    return site


def test_the_order_of_imports_does_not_matter(site, watched):
    assert watched.results(*IMPORTED) == site.results(*IMPORTED)


def test_an_agents_time_is_left_alone(watched, url, agents_minute):
    measured = watched.gpu_minutes()["4104"]
    assert "where an agent or the followed server first reported" in watched.import_from(
        url, minutes=(agents_minute - 10, agents_minute + 5)
    )
    assert sum(watched.gpu_minutes()["4104"].values()) == pytest.approx(sum(measured.values()) + 10, abs=1)


def test_it_outlives_a_rerun_and_retention_and_pages_nobody(site, watched):
    with open_store(watched.data) as store:
        with store.change() as change:
            change.manifest.unanalysed_from = 1
        catch_up(store, startup_grace_s=600)
        retention = Retention(store, RetentionSettings(), itertools.count(2 * 10**9, 3600).__next__)
        for _ in range(3):
            retention.apply()
    assert watched.results(*IMPORTED) == site.results(*IMPORTED)
    assert watched.rows("SELECT count(*) FROM incidents WHERE start_time < '2026-02-01'") == [(0,)]


def test_a_selector_chooses_and_a_bad_one_is_explained(new_site, url):
    other = new_site()
    assert 'match {cluster="west"}' in other.import_from(url, "--selector", '{cluster="west"}', status=1)
    assert "parse error" in other.import_from(url, "--selector", "cluster=west", status=1)
    other.import_from(url, "--selector", 'Hostname="idle"', "--node-label", "instance", minutes=(0, 5))
    assert other.rows("SELECT DISTINCT node FROM gpu_minutes") == [("idle.example.org",)]


def test_what_an_earlier_release_imported_is_analysed_from_its_roll_ups(site, new_site):
    shutil.copytree(site.data, (earlier := new_site()).data)
    with open_store(earlier.data) as store, store.change() as change:
        change.manifest.files = [file for file in change.manifest.files if file.table not in IMPORTED_ROWS.values()]
    earlier.run("import-prometheus")
    for job in ("hot", "reads", "fallen", "half", "71", "lab/notebook-0"):
        booked = earlier.gpu_minutes()[job]
        assert {state: booked.get(state, 0) for state in site.booked[job]} == pytest.approx(site.booked[job], abs=5)


def test_victoria_metrics_gives_the_same_rows(url, history, tmp_path):
    def rows(url):
        frames = reader_for(PrometheusSettings(url=url)).read(history.began, history.began + 2400).frames
        return {table: each.sort(pl.all()).rows() for table, each in frames.items()}

    with victoria_metrics(tmp_path, history) as other:
        assert rows(other) == rows(url) != {}
