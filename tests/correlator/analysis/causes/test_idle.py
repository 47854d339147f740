from tests.support.scenes import edit, gloo, judge, only_stall, phase

ASLEEP = {"waiting_for_peer": 0}


def test_a_distributed_job_that_sleeps_is_idle_and_not_hung():
    only_stall(judge(gloo(1, 40) + gloo(0, 40, tasks=ASLEEP)), "idle", 40, 80, loss=1)


def test_without_wait_channels_the_two_cannot_be_told_apart():
    hidden = {"waiting_for_peer": None, "waiting_for_storage": None}
    only_stall(judge(edit(gloo(1, 40) + gloo(0, 40), tasks=hidden)), "unknown", 40, 80)


def test_a_lone_process_that_waits_on_a_lock_is_idle():
    only_stall(judge(phase("lm", 40) + phase("idle", 40, tasks={"waiting_for_peer": 1})), "idle", 40, 80)
