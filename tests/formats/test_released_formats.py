"""What a release stored opens whole in every later one. The folders beside this file are never rewritten.

Each holds one job, stopped in mid-stall: most in Parquet with a saved state, some in the log, and the rest in the
spool, with one batch in both. `python -m tests.formats.new_sample` writes one for a new version.
"""

import shutil
from pathlib import Path

import pytest

from stallscope_collector import wire
from stallscope_collector.bookmarks import Bookmarks
from stallscope_collector.spool import Spool
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.common.records.incidents import Incident, Notification
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.live import IncidentTracker
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store import records
from stallscope_correlator.store.bucket import lease
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.formats.new_sample import STORED_S
from tests.support.scenes import BEGAN, spans


def found_in(data):
    with open_views(data) as views:
        found = results(views)
        return spans(found), round(sum(found.gpu_seconds.values())), views.sql("SELECT count(*) FROM gpu").fetchall()


@pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name)
def test_a_data_directory_and_a_spool_carry_on_and_nobody_is_paged_again(release, tmp_path):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    stored_s = 105 if release.name < "v4" else STORED_S
    assert found_in(tmp_path / "data") == ([("storage", 40, stored_s)], stored_s, [(stored_s,)])

    spool, end = Spool(tmp_path / "spool", limit_bytes=2**30), stored_s + 25
    oldest, newest = spool.ends()
    with open_store(tmp_path / "data") as store:
        pipeline = Pipeline(store, startup_grace_s=600)
        tracker = IncidentTracker(store.snapshot(), AlertSettings(), BEGAN + stored_s)
        pipeline.log.append([wire.encode(spool.read(number)) for number in range(oldest, newest + 1)])
        for now in end, end + 5:
            pipeline.cycle()
            with store.change() as change:
                tracker.advance(change, BEGAN + now)
            tracker.published()
        assert not +pipeline.failures
        told = [len(records.active(store.snapshot(), kind, 0)) for kind in (Incident, Notification)]

    assert found_in(tmp_path / "data") == ([("storage", 40, stored_s + 5)], end, [(end,)])
    assert told == [1, 1]
    assert Bookmarks(tmp_path / "spool").sources == {"kernel_log": "b/2"}


def test_results_from_before_the_upgrade_stay_as_they_are(tmp_path):
    data = shutil.copytree(Path(__file__).parent / "v3" / "data", tmp_path / "data")
    with open_store(data) as store:
        for _ in range(2):
            Pipeline(store, startup_grace_s=600).cycle()
    with open_views(data) as views:
        booked = views.sql("SELECT rules_version < 5, sum(gpu_ms) // 1000 FROM ledger GROUP BY ALL ORDER BY ALL")
        assert booked.fetchall() == [(False, 97), (True, 23)]


def test_records_roll_ups_and_incidents_of_the_second_format_are_read():
    with open_views(Path(__file__).parent / "v2" / "data") as views:
        found = views.sql(
            """SELECT (SELECT (team, gpu_indexes) FROM jobs JOIN grants USING (cluster, job, attempt)),
                (SELECT part FROM wiring), (SELECT sum(samples) FROM gpu_minutes), (SELECT cause FROM incidents)"""
        ).fetchall()
    assert found == [(("t1", [0]), "r1", 105, "storage")]


def test_the_manifest_in_a_bucket_of_the_third_format_is_read():
    release = Path(__file__).parent / "v3"
    published = lease.decode((release / "bucket/manifest.json").read_bytes(), "version", "s3://bucket/north")
    assert (published.owner.host, published.owner.stopped) == ("north", True)
    assert published.owner.files == {"risks.state": (release / "data/risks.state").read_bytes()}
    assert [index.table for index in published.manifest.indexes] == ["gpu"]
