from tests.support.scenes import between, edit, gloo, judge, on_gpus, only_stall, phase


def test_a_collective_that_waits_on_the_cpu_for_ever():
    only_stall(judge(gloo(1, 40) + gloo(0, 40)), "hang", 40, 80, loss=1)


def test_a_hang_whose_waiting_kernel_fills_some_sms():
    scene = phase("nccl", 40) + phase("hung", 40, gpu={"sm_active_permille": 180})
    only_stall(judge(edit(scene, gpu={"tensor_active_permille": 0})), "hang", 40, 80)


def test_a_rank_that_has_exited_is_named():
    waits = phase("nccl", 40) + phase("hung", 30)
    gone = phase("nccl", 40) + phase("idle", 30, gpu_holder={"workload": None, "pid": None})
    stall = only_stall(judge(on_gpus(waits, waits, gone)), "hang", 40, 70)
    assert (stall.part_kind, stall.part) == ("gpu", "n1-GPU-2")


def test_a_hang_needs_no_past():
    only_stall(judge(phase("nccl", 12) + phase("hung", 60)), "hang", 12, 72)


def test_waiting_for_peers_at_start_up_is_no_hang():
    assert judge(phase("hung", 120) + phase("nccl", 60)).gpu_seconds == {"startup": 120, "working": 60}


def test_a_pause_of_a_few_seconds_is_no_hang():
    assert judge(between("nccl", phase("hung", 6))).stalls == []


def test_a_long_collective_is_no_hang():
    exchanging = phase("hung", 30, nic={"tx_kib": 5_000_000, "rx_kib": 5_000_000})
    assert "hang" not in judge(between("nccl", exchanging)).gpu_seconds
