import pytest

from stallscope_collector.tables.events import Event
from tests.support.recordings import RESNET, Recording
from tests.support.scenes import between, judge, on_gpus, only_stall, phase, work


def test_a_lost_gpu(tmp_path):
    found = Recording(RESNET, seconds=50).fail_nvml(30, None, 15).replay(tmp_path)
    [stall] = found.stalls
    assert (stall.cause, stall.summary) == ("hardware", "GPU 0 on gpu01 is lost")
    assert found.gpu_seconds["hardware"] == pytest.approx(20, abs=0.5)


def test_a_lost_gpu_takes_the_blame_for_the_others_that_wait():
    waiting = phase("nccl", 40) + phase("hung", 30)
    lost = phase("nccl", 40) + phase("hung", 30, gpu={"lost": 1})
    stall = only_stall(judge(on_gpus(waiting, waiting, lost)), "hardware", 40, 70, loss=1)
    assert (stall.summary, stall.lost_gpu_seconds) == ("GPU 2 on n1 is lost", pytest.approx(90, abs=1))


def test_an_uncorrected_error_that_stops_the_job():
    fault = phase("hung", 1, gpu={"ecc_uncorrected": 1}) + phase("hung", 59)
    stall = only_stall(judge(phase("nccl", 40) + fault), "hardware", 40, 100, loss=1)
    assert stall.summary == "GPU 0 on n1 has uncorrected memory errors"


def test_a_job_that_a_fault_has_stopped_does_not_wait_for_its_lossy_link():
    stopped = phase("hung", 59, tcp={"retransmits": 3000, "timeouts": 5})
    found = judge(phase("nccl", 40) + phase("hung", 1, gpu={"ecc_uncorrected": 1}) + stopped)
    only_stall(found, "hardware", 40, 100, loss=1)


@pytest.mark.parametrize(
    "changes",
    [{"gpu": {"pcie_width": 4}}, {"gpu": {"pcie_generation": 3}}, {"gpu_counters": {"pcie_replays": 50_000}}],
    ids=str,
)
def test_a_degraded_link(changes):
    tables = changes | {"gpu": changes.get("gpu", {}) | work(0.6)}
    assert judge(between("lm", phase("lm", 40, **tables))).stalls[-1].cause == "hardware"


def test_a_stop_after_a_slowdown_by_a_link_is_not_called_a_gpu_fault():
    narrow = phase("lm", 40, gpu={"pcie_width": 4} | work(0.6))
    found = judge(phase("lm", 40) + narrow + phase("idle", 40))
    assert [stall.cause for stall in found.stalls] == ["hardware", "idle"]


def test_corrected_errors_and_a_narrow_link_that_cost_nothing_are_silent():
    assert judge(between("lm", phase("lm", 30, gpu={"ecc_corrected": 5, "pcie_width": 8}))).stalls == []


def test_a_link_that_saves_power_while_the_gpu_idles_is_no_fault():
    only_stall(judge(between("lm", phase("idle", 30, gpu={"pcie_generation": 1, "pcie_width": 8}))), "idle", 40, 70)


def after_xid(**changes):
    scene = phase("nccl", 40) + phase("hung", 60)
    [uuid] = {row.gpu for row in scene[0] if row.table == "gpu"}
    xid = {"kind": "xid", "code": 119, "layer": "hardware", "severity": "critical", "gpu": uuid, "age_ms": 900}
    scene[39].append(Event(**xid | changes, meaning="GSP timeout", action="reset the GPU"))
    return judge(scene)


def test_an_xid_that_stops_the_job():
    stall = only_stall(after_xid(), "hardware", 40, 100)
    assert stall.summary == "GPU 0 on n1 reported a fault"
    assert "xid 119: GSP timeout; first action: reset the GPU" in stall.evidence


@pytest.mark.parametrize("other", [{"layer": "application"}, {"gpu": "GPU-other"}, {"age_ms": 3_600_000}], ids=str)
def test_an_xid_of_the_program_of_another_gpu_or_of_long_ago_blames_no_hardware(other):
    only_stall(after_xid(**other), "hang", 40, 100)


@pytest.mark.parametrize(("up", "blamed"), [((18, 18, 9), ["n1-GPU-2"]), ((12, 12, 12), [])])
def test_nvlinks_that_were_always_down_count_only_beside_gpus_that_have_them(up, blamed):
    gpu = work(0.6) | {"nvlink_tx_mib_per_s": 9000}
    ranks = (phase("lm", 60, gpu=gpu, gpu_counters={"nvlinks": 18, "nvlinks_up": each}) for each in up)
    assert [stall.part for stall in judge(on_gpus(*ranks)).stalls] == blamed
