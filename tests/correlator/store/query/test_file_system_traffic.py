import pytest

from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.writer import open_store
from tests.support.history import HOUR, MIDNIGHT, add, ask

GB = round(1e9 / 1024)


@pytest.mark.parametrize("step_s", [1, 60, 3600])
def test_a_node_that_remounts_is_one_client_at_any_resolution(tmp_path, step_s):
    def client(node, server, seconds, read_kib):
        same = {"node": node, "file_system": "nas:/data", "server": server, "interval_ms": 1000}
        return [same | {"time": MIDNIGHT + second + 1, "read_kib": read_kib, "written_kib": 0} for second in seconds]

    remounting = client("a", "old", range(30), GB) + client("a", "new", range(30, HOUR), GB)
    others = client("b", "new", range(HOUR), 2 * GB) + client("unknown", "new", range(HOUR), None)
    span = f"to_timestamp({MIDNIGHT}), to_timestamp({MIDNIGHT + HOUR}), INTERVAL {step_s} SECONDS"
    with open_store(tmp_path) as store:
        add(store, "mount", remounting + others)
        roll_up(store)
        found = ask(store, f"SELECT gb_per_s, nodes FROM file_system_traffic({span})")
    assert found == [(pytest.approx(3, 0.001), 2)] * (HOUR // max(step_s, 60))
