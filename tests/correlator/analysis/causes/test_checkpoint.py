import pytest

from tests.support.scenes import between, gaps, gloo, judge, only_stall, phase, spans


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


def heavy_reader_held_up(*loaders_waiting):
    """One second for each count. Its reads in those seconds outweigh the node's writes."""
    reader = {"processes": 10, "read_call_kib": 3_000_000, "waiting_for_storage": 1}
    flush = {"gpu": gaps(0.2), "cgroup": {"io_pressure_ms": 600}, "disk": {"written_kib": 150_000}}
    held_up = [
        phase("lm", 1, tasks=reader | {"read_call_kib": 1_400_000, "waiting_for_storage": count}, **flush)[0]
        for count in loaders_waiting
    ]
    steady = phase("lm", 40, tasks=reader, disk={"written_kib": 0})
    return judge(steady + held_up + steady)


@pytest.mark.parametrize(("waiting", "cause"), [(0, "checkpoint"), (1, "storage")])
def test_writes_that_its_reads_outweigh_are_a_checkpoint_only_if_the_loaders_rest(waiting, cause):
    only_stall(heavy_reader_held_up(*[waiting] * 5), cause, 40, 45)


def test_loaders_that_wake_as_a_checkpoint_ends_do_not_make_it_slow_reads():
    only_stall(heavy_reader_held_up(0, 0, 0, 0, 2, 2), "checkpoint", 40, 46)
