from array import array
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope_collector import wire
from stallscope_collector.tables.gpu import Gpu
from stallscope_collector.tables.network import Tcp
from stallscope_correlator.inputs.ingest import deduplication
from stallscope_correlator.inputs.ingest.flush import flush_log, store_batches
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.reruns import LOOKAHEAD_S
from stallscope_correlator.store.writer import open_store

NOW = 1_790_000_000


def numbered(sequence, boot="boot"):
    return wire.Batch("n1", boot, sequence, wire.pack([wire.Stamped(NOW + sequence, Tcp(retransmits=sequence))]))


def stored(folder, batches, query):
    with open_store(folder) as store, store.change() as change:
        store_batches(change, batches)
    with open_views(folder) as views:
        return views.sql(query).fetchall()


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(0, 12), max_size=8), min_size=1, max_size=3))
def test_whatever_the_order_and_the_repeats_each_batch_is_stored_once(deliveries):
    with TemporaryDirectory() as folder:
        for numbers in deliveries:
            rows = stored(Path(folder), map(numbered, numbers), "SELECT retransmits FROM tcp ORDER BY 1")
    assert rows == [(number,) for number in sorted({number for numbers in deliveries for number in numbers})]


def test_sequence_numbers_are_remembered_as_ranges_for_each_run_of_an_agent(tmp_path):
    batches = [*map(numbered, (0, 1, 7, 3, 2, 8)), numbered(1, boot="again")]
    assert stored(tmp_path, batches, "SELECT count(*) FROM tcp") == [(7,)]
    with open_store(tmp_path) as store:
        assert store.manifest.stored_batches == {"n1/boot": [(0, 4), (7, 9)], "n1/again": [(1, 2)]}


def test_a_crash_between_publishing_and_removing_a_segment_repeats_nothing(tmp_path):
    class DiesBeforeRemoving(WriteAheadLog):
        def remove(self, segment):
            raise KeyboardInterrupt

    with open_store(tmp_path) as store:
        log = DiesBeforeRemoving(tmp_path / "log", 0)
        log.append([wire.encode(numbered(0))])
        with pytest.raises(KeyboardInterrupt):
            flush_log(log, store)
    with open_store(tmp_path) as store:
        flush_log(WriteAheadLog(tmp_path / "log", store.manifest.stored_segment), store)
    assert stored(tmp_path, [], "SELECT count(*) FROM tcp") == [(1,)]
    assert list((tmp_path / "log").iterdir()) == []


def test_columns_that_an_older_agent_lacks_are_null_and_impossible_values_are_dropped(tmp_path, caplog):
    older = wire.Block([NOW, NOW], {"gpu": ["a", "b"]}, ["utilisation_pct"], array("q", [2619, 40]).tobytes())
    bare = wire.Block([NOW], {}, [], b"")
    newer = wire.pack([wire.Stamped(NOW, Gpu(gpu="c", utilisation_pct=0, power_w=70))])
    batches = [wire.Batch("n1", "boot", n, tables) for n, tables in enumerate([{"gpu": older}, {"gpu": bare}, newer])]

    rows = stored(tmp_path, batches, "SELECT gpu, utilisation_pct, power_w, epoch(time) FROM gpu ORDER BY gpu")
    assert rows == [("a", None, None, NOW), ("b", 40, None, NOW), ("c", 0, 70, NOW), (None, None, None, NOW)]
    assert "dropped 1 impossible values of gpu.utilisation_pct" in caplog.text


def test_a_batch_that_a_later_release_acknowledged_is_kept_and_holds_up_no_other(tmp_path):
    with open_store(tmp_path) as store:
        log = WriteAheadLog(tmp_path / "log", 0)
        log.append([later := b"SSB\x02 of a later release", wire.encode(numbered(0))])
        flush_log(log, store)
    assert stored(tmp_path, [], "SELECT count(*) FROM tcp") == [(1,)]
    assert (next(WriteAheadLog(tmp_path / "damaged", 0).read(1)), log.damaged_bytes) == (later, len(later))


def test_a_backlog_gets_files_of_its_own_and_waits_as_one_rerun_behind_the_first(tmp_path):
    with open_store(tmp_path) as store, store.change() as change:
        change.save_state(NOW + 3480, b"")
        for sequence in range(300, 0, -100):
            store_batches(change, [numbered(sequence), numbered(3900 - sequence)])
        spans = [(each.since + LOOKAHEAD_S + 1 - NOW, each.until - NOW, each.nodes) for each in change.manifest.reruns]
        assert spans == [(300, 300, {"n1"}), (100, 200, {"n1"})]
        assert max(file.last - file.first for file in change.manifest.files) == 0


def test_what_is_remembered_of_nodes_and_runs_is_bounded_and_one_node_cannot_displace_another():
    manifest = Manifest(1, latest={f"n{number}": -number for number in range(16_400)})
    sent = [("n2", "steady"), ("n16399", "gone"), *(("n1", str(run)) for run in range(100))]
    for node, boot in sent:
        deduplication.note_if_new(manifest.stored_batches, wire.Batch(node, boot, 0, {}))
    for sequence in range(2, 2200, 2):
        deduplication.note_if_new(manifest.stored_batches, wire.Batch("n1", "0", sequence, {}))
    deduplication.forget_oldest(manifest)
    assert [*manifest.latest] == [f"n{number}" for number in range(16_384)]
    assert [*manifest.stored_batches] == ["n2/steady", *(f"n1/{run}" for run in range(93, 100)), "n1/0"]
    assert len(manifest.stored_batches["n1/0"]) == deduplication.RANGES_PER_RUN


@pytest.mark.parametrize(("raw_from", "too_old"), [(0, 0), (NOW - 100, NOW - 101)])
def test_rows_that_analysis_cannot_go_back_to_are_stored_and_hide_no_others_from_it(tmp_path, raw_from, too_old):
    old = wire.Batch("n2", "boot", 0, wire.pack([wire.Stamped(too_old, Tcp())]))
    with open_store(tmp_path) as store, store.change() as change:
        change.manifest.raw_from = raw_from
        change.save_state(NOW - 60, b"")
        store_batches(change, [old, numbered(9)])
        assert (change.manifest.reruns, change.manifest.unanalysed_from) == ((), NOW + 9)
        assert sum(file.rows for file in change.manifest.files) == 2
