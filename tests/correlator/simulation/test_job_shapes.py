"""Phases, noise and a job's own waiting must read as they do on real GPUs, and the truth must account for them."""

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from stallscope_correlator.simulation.physics.engine import Engine
from tests.benchmarks._accuracy.true_ledger import by_job, true_ledger
from tests.support.truth import losses

SM = pl.col("sm_active_permille")
RATIOS = [pl.col(name).sum() / SM.sum() for name in ("tensor_active_permille", "dram_active_permille")]
# The phase lasts from about second 45 to second 90.
GENERATES = "job = { startup_s = 0.1, start_s = 0, phase_every_s = 95, phase_s = 55, phase_tensor = 0.2 }\n"


def ledger_shares(run):
    """The least and the most of the first job's time in each state."""
    history = Engine(run.plan).advance(run.plan.duration_s)
    lost = losses(run.plan, history)
    ledger = true_ledger(run.plan, by_job(run.plan, lost.reference), by_job(run.plan, history), lost.by_fault)
    return {state: tuple(bounds / 4800) for (job, state), bounds in ledger.gpu_seconds.items() if job == "1000"}


def test_a_fault_lowers_the_level_and_a_phase_changes_the_ratios(simulate):
    slowed, generating = simulate('faults = [{ knob = "reclaim", on = "node", strength = 2 }]'), simulate(GENERATES)
    assert slowed.during("gpu").select(SM.mean()).item() < 0.6 * slowed.before("gpu").select(SM.mean()).item()
    assert slowed.during("gpu").select(RATIOS).row(0) == approx(slowed.before("gpu").select(RATIOS).row(0), rel=0.15)
    tensor, dram = generating.before("gpu").select(RATIOS).row(0)
    assert generating.during("gpu").select(RATIOS).row(0) == approx((0.2 * tensor, dram), rel=0.1)


def test_a_job_that_hangs_does_not_go_on_to_its_next_phase(simulate):
    run = simulate(GENERATES + 'faults = [{ knob = "link_down", on = "port" }]')
    assert run.during("gpu")["dram_active_permille"].max() == 0


def test_gpus_differ_by_as_much_as_the_shape_says(simulate):
    run = simulate("job = { sm_active = 0.7, gpu_offset = 0.04, gpu_noise = 0.03, job_noise = 0, exchange = 0 }")
    gpus = run.during("gpu").group_by("gpu").agg(level=SM.mean(), noise=SM.std() / SM.mean())
    assert gpus["level"].std() / gpus["level"].mean() == approx(0.035, abs=0.012)
    assert gpus["noise"].mean() == approx(0.032, abs=0.006)


def test_a_gpu_without_counters_gives_only_utilisation_and_its_own_power(simulate):
    run = simulate('cluster.gpu_model = "A100"\nfaults = [{ knob = "deadlock", on = "job" }]')
    assert "sm_active_permille" not in run.frames["gpu"].columns
    assert run.before("gpu")["power_w"].mean() == approx(385, abs=20)
    assert run.during("gpu").select(pl.mean("utilisation_pct", "power_w")).row(0) == approx((100, 84), abs=2)


def test_an_exited_rank_leaves_only_the_bystander_on_its_gpu(simulate):
    run = simulate('job.bystander_gpus = 48\nfaults = [{ knob = "exited", on = "gpu" }]')
    before, after = (
        rows.filter(gpu=run.truths[0].part) for rows in (run.before("gpu_holder"), run.during("gpu_holder"))
    )
    assert before["pid"].n_unique() == 2
    assert after["memory_used_mib"].unique().to_list() == [520]


def test_collectives_over_tcp_leave_the_rdma_ports_idle(simulate):
    run = simulate('faults = [{ knob = "tcp_collectives", on = "job", strength = 0.4, start_s = -10 }]')
    [truth] = run.truths
    assert (truth.cause, truth.part, truth.chronic) == ("network", None, True)
    assert run.before("rdma_port")["tx_kib"].max() == 0
    assert run.before("nic")["tx_kib"].mean() * 8192 == approx(65e9, rel=0.15)


def test_a_low_clock_on_a_lone_gpu_is_reported_as_a_setting(simulate):
    fault = 'faults = [{ knob = "lowered_clock", on = "gpu", strength = 0.5 }]'
    run = simulate("job = { nodes = 1, gpus_per_node = 1 }\n" + fault)
    gpu = run.during("gpu").filter(gpu=run.truths[0].part)
    assert gpu.select("sm_clock_mhz", "clock_reasons").unique().rows() == [(990, 2)]
    assert run.truths[0].lost_fraction == approx(0.35, abs=0.05)


@pytest.mark.parametrize(
    ("text", "state", "share"),
    [
        ("job.host_work = 4", "underused", 0.79),
        ("job.loader_cpu = 4", "cpu", 0.75),
        ("job = { loader_cpu = 0.001, loader_io = 2, local_data = true }", "storage", 0.5),
        ("job = { checkpoint_every_s = 20, checkpoint_s = 5 }", "checkpoint", 0.25),
        ('faults = [{ knob = "deadlock", on = "job" }]', "hang", 0.47),
    ],
)
def test_the_true_ledger_books_the_waiting_and_allows_for_all_of_the_time(simulate, text, state, share):
    shares = ledger_shares(simulate(text))
    assert shares[state] == approx((share, share), abs=0.05)
    least, most = map(sum, zip(*shares.values(), strict=True))
    assert 0.8 < least <= 1 <= most < 1.25
