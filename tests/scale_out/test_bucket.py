"""One correlator's data directory and its prefix, in a real S3 store."""

import asyncio
import json
import pickle
import shutil
from contextlib import contextmanager

import polars as pl
import psycopg
import pytest
from click.testing import CliRunner

from stallscope_collector.errors import UserError
from stallscope_correlator.app.cli import main
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.records.jobs import Grant
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.bucket import BucketSettings
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.store import index_repair, manifest, records, staging
from stallscope_correlator.store.bucket import bucket_at, reader
from stallscope_correlator.store.bucket.eviction import evict
from stallscope_correlator.store.bucket.lease import Lease, NotOwnerError, fetch
from stallscope_correlator.store.bucket.proxy import serve_proxy
from stallscope_correlator.store.bucket.publisher import Publisher
from stallscope_correlator.store.bucket.startup import open_owned
from stallscope_correlator.store.bucket_errors import BucketError
from stallscope_correlator.store.compaction import MOST_MERGES
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping.retention import Retention
from stallscope_correlator.store.housekeeping.table_task import roll_up_and_compact
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.manifest import Removal
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.schemas import conform
from stallscope_correlator.store.writer import READERS_GRACE_S
from tests.support.alerts import until
from tests.support.postgres import sql_port
from tests.support.seaweed import SECRET

pytestmark = pytest.mark.slow
NOW, DAY = 1_790_000_000, 86_400


class Site:
    def __init__(self, store):
        self.store, self.bucket, self.clock = store, store.manifest.origin, 0
        self.lease = Lease(self.bucket, store.folder)
        self.publisher = Publisher(self.lease, store.snapshot, lambda: self.clock)
        self.publish = self.publisher.publish

    def add(self, *times):
        with self.store.change() as change:
            for each in times:
                change.add_rows("host", rows(each), MOST_MERGES, "rolled_up")
            change.manifest.latest["n1"] = NOW
        index(self.store)

    def evict(self, before):
        with self.store.change() as change:
            evict(change.manifest, before, self.publisher.published())
        self.store.sweep(grace_s=0)

    def objects(self):
        return set(self.bucket.objects().under("tables"))


def rows(*times):
    return conform("host", pl.DataFrame({"time": times, "node": "n1"}))


def count(folder, table="host"):
    with open_views(folder) as views:
        return views.sql(f"SELECT count(node) FROM {table}").fetchall()[0][0]


def local_files(folder):
    return len(list(folder.rglob("*.parquet")))


@pytest.fixture
def site(seaweed, tmp_path):
    @contextmanager
    def opened(folder="a", prefix="a"):
        with open_owned(tmp_path / folder, seaweed.settings(f"{tmp_path.name}/{prefix}")) as store:
            yield Site(store)

    return opened


@pytest.fixture
def command(seaweed, tmp_path):
    (config := tmp_path / "reader.toml").write_text(seaweed.toml())
    return lambda *words, prefix="a": CliRunner().invoke(
        main, [*words, "--data", f"s3://test/{tmp_path.name}/{prefix}", "--config", str(config)]
    )


def test_old_files_are_evicted_only_once_the_bucket_has_them_and_are_then_read_from_it(site, tmp_path):
    with site() as one:
        one.add(*range(NOW - 3 * DAY, NOW - 3 * DAY + 20), NOW)
        one.evict(NOW - DAY)
        assert local_files(tmp_path) == 21
        one.publish()
        one.evict(NOW - DAY)
        assert (local_files(tmp_path), count(tmp_path / "a")) == (1, 21)
        with one.store.change() as change:
            assert len(change.take_rows(change.manifest.files.of("host", last=NOW - DAY)[0])) == 1
    with pytest.raises(UserError, match="are only in s3://"), open_owned(tmp_path / "a", BucketSettings()):
        pass
    with pytest.raises(NotOwnerError, match="lacks the files"), site(prefix="elsewhere"):
        pass


def test_a_damaged_index_comes_back_from_the_bucket(site, tmp_path):
    with site() as one:
        one.add(*range(NOW - 20, NOW))
        one.publish()
    [path] = (data := (tmp_path / "a").rename(tmp_path / "uncached")).rglob("*.index")
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    index_repair.repair(snapshot := Snapshot.of(data), *snapshot.manifest.indexes)
    assert path.read_bytes() == whole


@pytest.mark.parametrize("fault", ["down", "throttling", "deaf"])
def test_a_store_that_fails_loses_nothing(fault, site, seaweed):
    with site() as one:
        one.publish()
        one.add(NOW)
        with seaweed.suffering(fault), pytest.raises(BucketError):
            one.lease.renew(one.store.manifest) if fault == "deaf" else one.publish()
        one.publish()
        assert reader.read(one.bucket).paths() == one.store.manifest.paths() == one.objects()


def test_a_replacement_carries_on_and_the_old_owner_can_never_write_again(site, tmp_path):
    with site() as old:
        old.add(NOW - DAY, NOW)
        with old.store.change() as change:
            change.save_state(NOW, b"baselines")
            change.save_state(NOW - 60, b"lost")
        (tmp_path / "a" / old.store.manifest.states[NOW - 60]).unlink()
        (tmp_path / "a/delivered").mkdir()
        for name in "incidents.state", "delivered/pager.json":
            (tmp_path / "a" / name).write_text(name)
        old.publish()

        with site("b") as new:
            assert (local_files(tmp_path / "b"), count(tmp_path / "b")) == (1, 2)
            assert new.store.snapshot().read(new.store.manifest.states[NOW]) == b"baselines"
            assert (tmp_path / "b/delivered/pager.json").read_text() == "delivered/pager.json"
            assert (tmp_path / "b/incidents.state").read_text() == "incidents.state"
        old.add(NOW + 1)
        with pytest.raises(BucketError, match="PreconditionFailed"):
            old.publish()
        with pytest.raises(NotOwnerError, match="belongs to a correlator on"):
            old.publish()
        assert len(reader.read(old.bucket).files) == 2
    with pytest.raises(NotOwnerError, match="belongs to a correlator on"), site():
        pass


def test_an_older_copy_of_the_owners_directory_is_refused(site, tmp_path):
    with site() as one:
        one.publish()
        shutil.copytree(tmp_path / "a", tmp_path / "copy")
        one.add(NOW)
        one.publish()
    with pytest.raises(NotOwnerError, match="holds newer data"), site("copy"):
        pass


async def test_a_living_owner_is_not_replaced_and_a_deposed_one_stops(seaweed, tmp_path):
    settings = seaweed.settings(f"{tmp_path.name}/a")

    def replace_it():
        patient = seaweed.settings(f"{tmp_path.name}/a", takeover_after_s=120)  # Under load a beat may be late.
        with pytest.raises(NotOwnerError, match="is in use by a correlator on"), open_owned(tmp_path / "b", patient):
            pass
        bucket = bucket_at(settings.url, settings)
        while not _succeeds(lambda: Lease(bucket, tmp_path / "b").take(fetch(bucket))):
            pass

    with pytest.raises(NotOwnerError, match="belongs to a correlator on"):  # noqa: PT012
        async with serving(CorrelatorSettings(data=tmp_path / "a", listen="127.0.0.1:0", bucket=settings)):
            await asyncio.to_thread(replace_it)
            await asyncio.sleep(60)


async def test_a_correlator_evicts_by_itself_and_says_that_it_has_stopped(site, seaweed, tmp_path):
    with site() as one:
        one.add(NOW - 3 * DAY, NOW - DAY)
        one.publish()
    settings = CorrelatorSettings(tmp_path / "a", "127.0.0.1:0", bucket=seaweed.settings(f"{tmp_path.name}/a"))
    async with serving(settings):
        await until(lambda: any(file.evicted for file in manifest.read(settings.data).files))
    published = fetch(one.bucket)
    assert [file.evicted for file in published.manifest.files.of("host")] == [True, False]
    assert (published.owner.stopped, published.manifest.changes) == (True, manifest.read(settings.data).changes)


def _succeeds(work):
    try:
        return work()
    except BucketError:
        return False


def test_what_retention_removed_or_a_crash_left_is_deleted_after_readers_have_had_time(site):
    with site() as one:
        one.add(NOW - 20 * DAY, NOW)
        one.bucket.objects().put("tables/host/stray.parquet", b"")
        one.publish()
        one.publisher.find_orphans()
        one.evict(NOW - DAY)
        with one.store.change() as change:
            change.save_state(NOW, b"")
            change.manifest.removals = (Removal("raw", "age", 0, 0, 0),)
        assert Retention(one.store, RetentionSettings(), lambda: NOW).apply()
        one.publish()
        one.publisher.sweep()
        assert len(one.objects()) == 3
        one.clock = READERS_GRACE_S
        one.publisher.sweep()
        assert one.objects() == {file.path for file in one.store.manifest.files.of("host", NOW)}


def test_a_task_needs_no_disk_of_the_owners(site, tmp_path):
    with site() as one:
        with one.store.change() as change:
            for second in range(12):
                change.add_rows("host", rows(NOW + second))
        one.publish()
        source = pickle.loads(pickle.dumps(staging.portable(one.store.snapshot())))
        shutil.rmtree(tmp_path / "a/tables")
        patch = roll_up_and_compact(source, area := staging.StagingArea(source, "roll_up_and_compact"))
        with one.store.change() as change:
            patch.apply(change, change.adopt)
        area.clear()
        assert (count(tmp_path / "a"), one.bucket.objects().under("staged")) == (12, {})
        assert (len(one.store.snapshot().files("host")), count(tmp_path / "a", "host_minutes")) == (1, 1)


def test_prefixes_are_read_as_one_though_each_has_folded_its_ledger_to_another_time(site, command):
    """Both follow one cluster, so both hold its grants."""
    start = NOW // 3600 * 3600
    job = {"cluster": "c", "job": "7", "attempt": start}
    grants = [Grant(**job, node=node, gpus=1, start_time=start, end_time=start + 60) for node in "ab"]
    for name in "ab":
        booked = pl.DataFrame({**job, "time": [start], "node": name, "state": "working", "gpu_ms": 60_000})
        with site(name, name) as one:
            with one.store.change() as change:
                records.put(change, Grant, grants)
                change.append("ledger", booked.with_columns(settled=start + 60))
                if name == "a":
                    change.append("ledger_hours", booked.with_columns(settled=start + 7200))
            one.add(*range(NOW, NOW + 16))
            one.publish()
    query = "SELECT state, sum(gpu_ms) AS ms, (SELECT count(node) FROM host) AS n FROM ledger_hours GROUP BY state"
    answer = command("sql", query, "--format", "json", prefix="")
    assert json.loads(answer.stdout) == [{"state": "working", "ms": 120_000, "n": 32}]
    [usage] = json.loads(command("report", "usage", "--format", "json", prefix="").stdout)
    assert usage["allocated_gpu_hours"] == pytest.approx(120 / 3600, abs=0.01)


def test_users_sql_reads_evicted_files_and_nothing_else(site, seaweed, tmp_path):
    with site() as one:
        with one.store.change() as change:
            large = rows(*range(NOW - 2 * DAY, NOW - DAY)).with_columns(node=pl.col("time").hash().cast(pl.String))
            change.add_rows("host", large, MOST_MERGES, "rolled_up")
        one.add(*range(NOW - 20, NOW))
        one.publish()
        one.evict(NOW)
        assert local_files(tmp_path) == 0
    with sql_port(tmp_path / "a") as url, psycopg.connect(url, autocommit=True) as connection:
        assert connection.execute("SELECT count(DISTINCT node) FROM host").fetchall() == [(DAY + 1,)]
        with seaweed.suffering("throttling"):
            with pytest.raises(psycopg.errors.IoError, match=r"^s3://test/.*SlowDown"):
                connection.execute("SELECT max(time) FROM host")
            with pytest.raises(UserError, match=r"^s3://test/.*SlowDown"):
                count(tmp_path / "a")
        for query in "FROM read_text('relayed://files/9/manifest.json')", "FROM 'relayed://files/9/manifest.json'":
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(query)
    with serve_proxy(one.bucket) as relay:
        for path in "manifest.json", "../tables/host/x.parquet", "tables/../../b/x.parquet":
            with pytest.raises(BucketError, match="only the files of tables"):
                relay.read(path)
    assert not [path for path in (tmp_path / "a").rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_mistakes_are_named(site, command, seaweed, tmp_path):
    assert "no correlator has s3://test/" in command("sql", "FROM host").stderr
    assert "must be like `s3://BUCKET/PREFIX`" in command("sql", "FROM host", prefix="*").stderr
    with site():
        assert "must be a local directory" in command("serve", "--listen", "127.0.0.1:0").stderr
    (wrong := tmp_path / "wrong").write_text("[default]\naws_access_key_id = test\naws_secret_access_key = wrong\n")
    for credentials, message in (wrong, "SignatureDoesNotMatch"), (tmp_path / "none", "none does not exist"):
        settings = seaweed.settings("unused", credentials_file=credentials)
        with pytest.raises(UserError, match=message), open_owned(tmp_path / "b", settings):
            pass
