from tests.support.scenes import between, edit, gloo, judge, only_stall, phase


def test_a_collective_that_waits_on_the_cpu_for_ever():
    only_stall(judge(gloo(1, 40) + gloo(0, 40)), "hang", 40, 80, loss=1)


def test_a_hang_whose_waiting_kernel_fills_some_sms():
    scene = phase("nccl", 40) + phase("hung", 40, gpu={"sm_active_permille": 180})
    only_stall(judge(edit(scene, gpu={"tensor_active_permille": 0})), "hang", 40, 80)


def test_waiting_for_peers_at_start_up_is_no_hang():
    assert judge(phase("hung", 120) + phase("nccl", 60)).gpu_seconds == {"startup": 123, "working": 57}


def test_a_pause_of_a_few_seconds_is_no_hang():
    assert judge(between("nccl", phase("hung", 6))).stalls == []
