"""Signatures must emerge as the real recordings show them."""

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

WORK = (pl.col("tensor_active_permille") * pl.col("sm_clock_mhz")).mean()


def fault(knob, on, strength=1, more=""):
    return f'faults = [{{ knob = "{knob}", on = "{on}", strength = {strength}{more} }}]\n'


def means(rows, by=None):
    if by:
        return rows.group_by(by).agg(pl.col(pl.Int64).mean())
    return rows.select(pl.col(pl.Int64).mean()).row(0, named=True)


def test_healthy_training_sits_at_its_power_cap(simulate):
    gpu = means(simulate("").during("gpu"))
    assert gpu["utilisation_pct"] > 98
    assert gpu["power_w"] == approx(689, abs=40)
    assert gpu["sm_clock_mhz"] == approx(1654, abs=60)
    assert gpu["tensor_active_permille"] == approx(538, abs=30)
    assert gpu["clock_reasons"] == 4


def test_a_hang_looks_as_recorded(simulate):
    run = simulate(fault("deadlock", "job"))
    gpu = means(run.during("gpu"))
    assert (gpu["utilisation_pct"], gpu["sm_active_permille"], gpu["tensor_active_permille"]) == (100, 15, 0)
    assert gpu["power_w"] == approx(123, abs=3)
    assert run.during("rdma_port")["tx_kib"].max() < 1000
    assert (run.truths[0].part, run.truths[0].nodes) == (None, ())
    assert run.truths[0].lost_gpu_seconds == {"1000": approx(48 * 50, rel=0.02)}


@pytest.mark.parametrize(
    "text",
    [fault("drag", "gpu"), fault("link_errors", "port", 0.8), fault("brake", "node", 0.6), fault("reclaim", "node", 2)],
)
def test_tensor_work_follows_the_true_loss(simulate, text):
    run = simulate(text)
    seen = 1 - run.during("gpu").select(WORK).item() / run.before("gpu").select(WORK).item()
    assert seen > 0.3
    assert run.truths[0].lost_fraction == approx(seen, abs=0.04)


def test_the_straggler_looks_busiest_while_all_read_full_utilisation(simulate):
    run = simulate(fault("drag", "gpu"))
    gpus = means(run.during("gpu"), "gpu").sort("sm_active_permille", descending=True)
    assert gpus["gpu"][0] == run.truths[0].part
    assert gpus["sm_active_permille"][1] < 0.6 * gpus["sm_active_permille"][0]
    assert gpus["utilisation_pct"].min() > 97


def test_heat_takes_time_to_come_and_to_go(simulate):
    run = simulate(fault("heat_sink", "gpu", 0.15))
    [truth] = run.truths
    assert truth.felt > truth.start + 3
    assert truth.end > run.plan.began + 80
    assert run.during("gpu").filter(pl.col("clock_reasons") & 0x20 > 0)["gpu"].unique().to_list() == [truth.part]


def test_a_full_feed_is_held_at_its_rating_by_capping_its_rack(simulate):
    run = simulate(fault("feed_rivals", "feed", 0.55))
    feed = means(run.during("circuit").filter(target=run.truths[0].part))
    assert feed["power_w"] == approx(feed["rated_w"], rel=0.03)
    assert {*run.frames["gpu"].filter(pl.col("power_limit_w") < 700)["node"]} == {*run.truths[0].nodes}


@pytest.mark.parametrize(
    ("link_layer", "sign", "other"),
    [
        ("infiniband", "transmit_wait_ticks", "congestion_notices_received"),
        ("ethernet", "congestion_notices_received", "transmit_wait_ticks"),
    ],
)
def test_a_flooded_leaf_holds_back_its_own_ports(simulate, link_layer, sign, other):
    run = simulate(fault("traffic_rivals", "leaf", 3, ", aggressor = true") + f'cluster.link_layer = "{link_layer}"')
    [truth], ports = run.truths, means(run.during("rdma_port"), ["node", "device"])
    held = ports.filter(pl.col(sign) > 20 * ports[sign].median())
    assert (len(held), held["device"].n_unique()) == (2, 1)
    assert {*held["node"]} < {*truth.nodes}
    assert other not in ports.columns
    loudest = means(run.frames["rdma_port"], ["node", "device"]).sort("tx_kib")["node"][-1]
    assert loudest in {*truth.nodes} - {*held["node"]}
    assert truth.aggressor == "1001"


def test_a_prefetch_queue_delays_the_stall_of_a_hung_mount(simulate):
    run = simulate(fault("hung_mount", "mount") + "job.prefetch_s = 8")
    [truth] = run.truths
    assert truth.felt - truth.start == approx(9, abs=1)
    assert run.during("mount").filter(hung=1)["file_system"].unique().to_list() == [truth.part]
    assert means(run.during("cgroup"))["io_pressure_ms"] > 600


def test_a_lost_gpu_reads_null_and_logs_one_xid(simulate):
    run = simulate(fault("lost_gpu", "gpu"))
    lost = run.during("gpu").filter(gpu=run.truths[0].part)
    assert lost.select("lost", "power_w").unique().rows() == [(1, None)]
    assert run.frames["event"].select("code", "gpu").rows() == [(79, run.truths[0].part)]


def test_a_fault_behind_a_worse_one_costs_nothing(simulate):
    run = simulate('faults = [{ knob = "drag", on = "gpu" }, { knob = "pause", on = "gpu", strength = 0.3 }]')
    assert run.truths[0].lost_fraction > 0.4
    assert (run.truths[1].lost_fraction, run.truths[1].lost_gpu_seconds) == (0, {})
