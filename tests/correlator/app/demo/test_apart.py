"""The demo keeps away from a site's data, schedulers and ports."""

import socket

import polars as pl
import pytest

from stallscope_collector.address import Address
from stallscope_collector.errors import UserError
from stallscope_correlator.app.demo import data_directory, settings
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.simulation.output import store_frames
from stallscope_correlator.store import records
from stallscope_correlator.store.writer import open_store


def add(data, node="sim-gpu01", cluster="simulated"):
    with open_store(data) as store, store.change() as change:
        store_frames(change, [{"host": pl.DataFrame({"time": [60], "node": [node]})}])
        records.put(change, Job, [Job(cluster=cluster, job="1", attempt=1, state="running", start_time=1)])


def names(data):
    return sorted(str(path.relative_to(data)) for path in data.rglob("*"))


@pytest.fixture
def earlier(tmp_path, demo):
    with data_directory.emptied(tmp_path / "new", demo.script.cluster) as data:
        add(data)
    return data


def test_an_earlier_demo_is_replaced(earlier, demo):
    with data_directory.emptied(earlier, demo.script.cluster) as data:
        assert names(data) == ["SIMULATED", "lock"]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: add(data, node="dgx07"), "telemetry from 'dgx07'"),
        (lambda data: add(data, cluster="alpha"), "jobs of the cluster 'alpha'"),
        (lambda data: (data / "notes.txt").write_text("mine"), "'notes.txt'"),
        (lambda data: (data / "SIMULATED").unlink(), "'manifest.json'"),
    ],
)
def test_anything_else_is_refused_and_left_alone(earlier, demo, spoil, complaint):
    spoil(earlier)
    before = names(earlier)
    with pytest.raises(UserError, match=f"holds {complaint}"), data_directory.emptied(earlier, demo.script.cluster):
        pass
    assert names(earlier) == before


def test_a_running_demo_keeps_its_directory(earlier, demo):
    with (
        open_store(earlier),
        pytest.raises(UserError, match="in use"),
        data_directory.emptied(earlier, demo.script.cluster),
    ):
        pass
    assert "manifest.json" in names(earlier)


def test_a_sites_configuration_lends_its_destinations_but_not_its_scheduler(tmp_path):
    config = tmp_path / "site.toml"
    config.write_text(
        '[correlator]\nhosts = "dgx[01-08]"\n[correlator.sql]\nlisten = "127.0.0.1:0"\n'
        '[[correlator.slurm]]\ncluster = "alpha"\n'
        '[[correlator.alerts.destinations]]\nkind = "webhook"\nurl_file = "hook"\n'
    )
    chosen = settings.read(config, listen="127.0.0.1:0")
    assert (chosen.slurm, chosen.hosts) == ((), "")
    assert [each.name for each in chosen.alerts.destinations] == ["webhook hook"]


def test_a_busy_default_port_gives_way_to_another(caplog):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        wanted = Address(*busy.getsockname())
        assert settings.free_or_other(wanted).port != wanted.port
    assert f"port {wanted.port} is busy" in caplog.text
    assert settings.free_or_other(wanted) == wanted
