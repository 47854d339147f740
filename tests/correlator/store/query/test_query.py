from stallscope_collector import wire
from stallscope_collector.tables.events import Event
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store


def test_an_event_that_was_sent_again_after_a_restart_shows_once(tmp_path):
    def batch(node, boot, time, *ids):
        return wire.Batch(
            node, boot, 0, wire.pack(wire.Stamped(time, Event(source="log", event_id=id_)) for id_ in ids)
        )

    with open_store(tmp_path) as store, store.change() as change:
        store_batches(change, [batch("a", "1", 10, "x"), batch("a", "2", 20, "x", "y"), batch("b", "1", 10, "x")])
    with open_views(tmp_path) as views:
        rows = views.sql("SELECT node, event_id, epoch(time) FROM event ORDER BY ALL").fetchall()
    assert rows == [("a", "x", 10), ("a", "y", 20), ("b", "x", 10)]
