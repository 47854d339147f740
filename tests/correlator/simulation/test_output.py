import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stallscope_collector import wire
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.schemas import SCHEMAS, conform
from stallscope_correlator.store.writer import open_store
from tests.support.simulated_runs import write_run

FAULTS = 'faults = [{ knob = "lost_gpu", on = "gpu" }, { knob = "link_down", on = "port" }]\n'
TURNOVER = "job = { start_s = 0, lifetime_s = 40, vacant_s = 10 }"


@pytest.mark.parametrize("cluster", ["", 'cluster = { link_layer = "ethernet", liquid_cooled = true }'])
def test_rows_pass_the_real_wire_and_ingest_unchanged(simulate, tmp_path, cluster):
    frames = simulate(FAULTS + cluster).frames
    with open_store(tmp_path) as store, store.change() as change:
        store_batches(change, (wire.decode(wire.encode(batch)) for batch in output.batches(frames, "boot", 0)))
    for table, rows in frames.items():
        assert {*rows.columns} <= {*SCHEMAS[table]}
        stored = pl.read_parquet(tmp_path / "tables" / table)
        assert_frame_equal(stored, conform(table, rows), check_row_order=False)


def test_a_stored_run_has_a_record_for_each_job_that_holds_a_gpu(simulate, tmp_path):
    plan = simulate(TURNOVER).plan
    with open_store(tmp_path) as store:
        write_run(store, plan)
        assert store.manifest.unanalysed_from <= plan.began + 1
        assert {*store.manifest.latest} == {*plan.cluster.names["node"], "mgmt"}
    held = "SELECT DISTINCT node, split_part(workload, 'job_', 2) FROM gpu_holder WHERE pid > 0"
    granted = "SELECT node, job FROM grants"
    with open_views(tmp_path, used_in=f"{held} {granted}") as views:
        held, granted = ({*views.sql(query).fetchall()} for query in (held, granted))
    assert held == granted
    assert len(held) == 2 * 6 + 2


def test_stepping_live_gives_the_same_physics_and_whole_counters(simulate):
    plan = simulate("cluster.missing_share = 0\ncluster.clock_error_s = 0").plan
    engine = Engine(plan)
    pieces = [each for _ in range(4) for each in engine.advance(7)["power_w"].tolist()]
    assert pieces == Engine(plan).advance(28)["power_w"].tolist()
    counters = pl.concat(frames["gpu_counters"] for frames in output.telemetry(plan, 13) if "gpu_counters" in frames)
    assert counters["power_cap_ms"].max() == counters["power_cap_ms"].median() == 10_000


def test_a_twentieth_of_the_samples_is_missing(simulate):
    run = simulate("")
    assert len(run.frames["gpu"]) / (len(run.plan.cluster.gpu_node) * 100) == pytest.approx(0.95, abs=0.025)
