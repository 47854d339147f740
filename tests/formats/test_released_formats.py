"""What a release stored opens whole in every later one. The folders beside this file are never rewritten.

Each holds 130 s of one job, stopped in mid-stall: most in Parquet with a saved state, some in the log, and the rest in
the spool, with one batch in both.
"""

import shutil
from pathlib import Path

import pytest

from stallscope_collector import wire
from stallscope_collector.bookmarks import Bookmarks
from stallscope_collector.spool import Spool
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store.bucket import lease
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.scenes import spans


def found_in(data):
    with open_views(data) as views:
        found = results(views)
        return spans(found), round(sum(found.gpu_seconds.values())), views.sql("SELECT count(*) FROM gpu").fetchall()


@pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name)
def test_a_data_directory_and_a_spool_carry_on(release, tmp_path):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    assert found_in(tmp_path / "data") == ([("storage", 40, 105)], 105, [(105,)])

    spool = Spool(tmp_path / "spool", limit_bytes=2**30)
    oldest, newest = spool.ends()
    with open_store(tmp_path / "data") as store:
        pipeline = Pipeline(store, startup_grace_s=600)
        pipeline.log.append([wire.encode(spool.read(number)) for number in range(oldest, newest + 1)])
        pipeline.cycle()

    assert found_in(tmp_path / "data") == ([("storage", 40, 110)], 130, [(130,)])
    assert Bookmarks(tmp_path / "spool").sources == {"kernel_log": "b/2"}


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
