from tests.support.scenes import edit, gloo, judge, only_stall, phase

ASLEEP = {"waiting_for_peer": 0}


def test_a_distributed_job_that_sleeps_is_idle_and_not_hung():
    only_stall(judge(gloo(1, 40) + gloo(0, 40, tasks=ASLEEP)), "idle", 40, 80, loss=1)


def test_without_wait_channels_it_takes_two_minutes_and_the_gap_is_named():
    hidden = {"waiting_for_peer": None, "waiting_for_storage": None}
    assert judge(edit(gloo(1, 40) + gloo(0, 100), tasks=hidden)).stalls == []
    [stall] = judge(edit(gloo(1, 40) + gloo(0, 150), tasks=hidden)).stalls
    assert (stall.cause, "wait_channels" in stall.not_measured) == ("idle", True)


def test_a_lone_process_that_waits_on_a_lock_is_idle():
    only_stall(judge(phase("lm", 40) + phase("idle", 40, tasks={"waiting_for_peer": 1})), "idle", 40, 80)
