import pytest

from tests.support.scenes import between, edit, gaps, gloo, judge, on_gpus, only_stall, phase, times, work


def job(**changes):
    return between("lm", phase("lm", 30, **changes))


def test_the_gpu_that_is_always_busiest_is_the_straggler():
    waits, slow = job(gpu=work(0.6)), job(gpu={"tensor_active_permille": times(0.6)})
    stall = only_stall(judge(on_gpus(waits, waits, slow, waits)), "straggler", 40, 70, loss=0.4)
    assert (stall.summary, stall.culprits) == ("waiting for GPU 2 on n1", ["n1"])


def test_the_gpu_that_idles_while_the_others_spin_has_the_late_process():
    spins, late = job(gpu=work(0.5)), job(gpu=gaps(0.5))
    stall = only_stall(judge(on_gpus(spins, late)), "straggler", 40, 70, loss=0.5)
    assert stall.summary == "waiting for the process on GPU 1 on n1"


def test_a_peer_out_of_sight_has_low_confidence_and_no_culprit():
    stall = only_stall(judge(gloo(1, 40) + gloo(0.5, 30) + gloo(1, 20)), "straggler", 40, 70, loss=0.5)
    assert (stall.confidence, stall.culprits) == (0.5, [])


def test_a_collective_on_a_fabric_that_is_not_measured_is_unknown():
    found = judge(edit(between("nccl", phase("slow peer", 30)), nic={"tx_kib": 3000}))
    assert "rdma" in only_stall(found, "unknown", 40, 70).not_measured


def test_a_straggler_and_a_fault_on_top_of_it_share_the_loss():
    def rank(busier):
        def slowed(share):
            return {"tensor_active_permille": times(share), "sm_active_permille": times(share * busier)}

        taken = {"cpu_pressure_ms": 700}
        both = phase("lm", 40, gpu=gaps(0.5) | slowed(0.35), cgroup=taken, tasks={"read_call_kib": times(0.35)})
        return between("lm", phase("lm", 40, gpu=slowed(0.7)) + both)

    booked = judge(on_gpus(rank(1), rank(1), rank(1 / 0.7), rank(1))).gpu_seconds
    assert booked["straggler"] >= 4 * 40 * 0.3 * 0.85
    assert booked["straggler"] + booked["cpu"] == pytest.approx(4 * 40 * (0.3 + 0.65), rel=0.1)


@pytest.mark.parametrize(("unseen", "cause"), [({}, "straggler"), ({"nic": None, "tcp": None}, "unknown")])
def test_the_busiest_node_is_a_straggler_only_if_the_network_is_measured(unseen, cause):
    waits, slow = (edit(job(gpu=gpu), **unseen) for gpu in (work(0.6), {"tensor_active_permille": times(0.6)}))
    found = judge(on_gpus(waits, waits), n2=on_gpus(slow, slow), n3=on_gpus(waits, waits))
    assert only_stall(found, cause, 40, 70, loss=0.4).culprits == ["n2"]
