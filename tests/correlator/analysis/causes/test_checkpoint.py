import pytest

from tests.support.scenes import between, edit, gaps, gloo, judge, only_stall, phase, spans


def test_a_flush_that_lasts_minutes_stays_a_checkpoint():
    fsync = phase("saving", 18)[6:]
    only_stall(judge(between("lm", phase("saving", 18) + fsync * 10)), "checkpoint", 40, 178, loss=1)


def test_a_checkpoint_through_fuse_shows_only_in_write_calls():
    tasks = {"write_call_kib": 100_000, "waiting_for_storage": 1}
    found = judge(between("lm", phase("idle", 20, tasks=tasks, nic={"tx_kib": 105_000})))
    only_stall(found, "checkpoint", 40, 60, loss=1)


def test_a_checkpoint_by_a_job_that_also_writes_to_sockets():
    saving = gloo(0, 20, tasks={"write_call_kib": 100_000, "waiting_for_storage": 1, "waiting_for_peer": 0})
    only_stall(judge(gloo(1, 40) + saving + gloo(1, 20)), "checkpoint", 40, 60, loss=1)


def test_write_calls_that_go_to_a_socket_are_no_checkpoint():
    draining = gloo(0.3, 30, tasks={"write_call_kib": 250_000}, nic={"tx_kib": 255_000}, tcp={"retransmits": 2000})
    only_stall(judge(gloo(1, 40) + draining), "network", 40, 70)


def test_saving_in_the_background_is_silent():
    assert (
        judge(between("lm", phase("lm", 30, tasks={"write_call_kib": 400_000, "storage_written_kib": 400_000}))).stalls
        == []
    )


def test_short_checkpoints_are_each_booked():
    found = judge(phase("lm", 40) + (phase("saving", 5) + phase("lm", 25)) * 3)
    assert spans(found) == [("checkpoint", start, start + 5) for start in (40, 70, 100)]
    assert found.gpu_seconds["checkpoint"] == pytest.approx(15, abs=0.5)


def test_a_checkpoint_of_three_seconds_is_booked():
    only_stall(judge(between("lm", phase("saving", 3, gpu=gaps(0)))), "checkpoint", 40, 43)


def test_idling_after_a_checkpoint_is_idle():
    found = judge(phase("lm", 40) + phase("saving", 18) + phase("idle", 40))
    assert spans(found) == [("checkpoint", 40, 58), ("idle", 58, 98)]


def test_a_checkpoint_that_only_trickles():
    trickle = {"write_call_kib": 3000, "storage_written_kib": 3000, "waiting_for_storage": 1}
    only_stall(judge(between("lm", phase("idle", 30, tasks=trickle))), "checkpoint", 40, 70)


@pytest.mark.parametrize(("missed", "cause"), [(True, "checkpoint"), (False, "storage")])
def test_the_nodes_writes_are_the_jobs_only_if_its_own_count_has_a_gap(missed, cause):
    flush = {"gpu": gaps(0), "cgroup": {"io_pressure_ms": 900}, "disk": {"written_kib": 150_000}}
    stop = phase("lm", 8, tasks={"read_call_kib": 0, "waiting_for_storage": 1}, **flush)
    first = edit(stop[:1], tasks=None) if missed else stop[:1]
    only_stall(judge(between("lm", first + stop[1:])), cause, 40, 48)


def test_checkpoints_ten_seconds_apart_stay_apart():
    found = judge(phase("lm", 40) + (phase("saving", 10) + phase("lm", 12)) * 3)
    assert spans(found) == [("checkpoint", start, start + 10) for start in (40, 62, 84)]


def test_the_flush_of_a_job_without_a_past_is_part_of_its_checkpoint():
    saving = phase("saving", 18)
    found = judge(phase("lm", 10) + saving + saving[6:] + phase("lm", 30))
    assert [stall.cause for stall in found.stalls] == ["checkpoint"]
