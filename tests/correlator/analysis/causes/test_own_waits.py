"""Rules on the rows that the agent writes only while a job waits. They are constructed here, and real in `live/`."""

import pytest

from stallscope_collector.tables.file_systems import UnmeasuredMount
from stallscope_collector.tables.progress import Progress
from stallscope_collector.tables.waits import JobEndpoint, JobTcp, JobThreads
from tests.support.scenes import WORKLOAD, adding, between, gaps, judge, only_stall, phase, spans, times


def tcp(**columns):
    usual = {"segments_out": 20_000, "retransmits": 0, "sent_kib": 28_000, "sending_ms": 600, "rtt_step_us": 1}
    return JobTcp(workload=WORKLOAD, interval_ms=1000, **usual | columns)


def store(endpoint, waiting=4):
    return JobEndpoint(workload=WORKLOAD, endpoint=endpoint, downloads=1, waiting=waiting)


def starved(seconds):
    slower = dict.fromkeys(
        ("read_call_kib", "helper_cpu_ms", "busiest_helper_ms", "busiest_main_thread_ms"), times(0.4)
    )
    return phase("resnet", seconds, gpu=gaps(0.4), tasks=slower)


def test_the_rows_at_the_end_of_one_fault_do_not_make_the_next_look_normal():
    fault = adding(phase("slow peer", 30) + phase("nccl", 4), tcp(retransmits=2000))
    found = judge(phase("nccl", 40) + (fault + phase("nccl", 26)) * 2)
    assert [cause for cause, _, _ in spans(found)] == ["network"] * 2


def test_a_fault_of_a_job_whose_sockets_are_not_read_while_it_is_healthy_is_not_also_chronic():
    def working(progress, seconds):
        return phase("nccl", seconds, gpu=gaps(0.88 * progress), tasks={"waiting_for_peer": 1})

    found = judge(working(1, 40) + adding(working(0.4, 30) + working(1, 10), tcp(retransmits=2000)) + working(1, 20))
    assert not only_stall(found, "network", 40, 70).chronic


def test_rows_that_are_ten_seconds_apart_keep_a_neighbours_retransmits_out():
    fault = phase("slow peer", 40, tcp={"retransmits": 2000})
    sparse = [[*rows, tcp(sending_ms=10)] if second % 10 == 1 else rows for second, rows in enumerate(fault)]
    only_stall(judge(between("nccl", sparse)), "straggler", 40, 80)


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([tcp(retransmits=200, sending_ms=20)], id="losses that take no time"),
        pytest.param([tcp(queueing_us=14_000, sent_kib=20)], id="delayed acknowledgements"),
        pytest.param([tcp(retransmits=2000), Progress(workload=WORKLOAD, queued=3)], id="a server's clients"),
    ],
)
def test_what_only_looks_like_a_bad_link(rows):
    assert "network" not in judge(between("nccl", adding(phase("slow peer", 30), *rows))).gpu_seconds


@pytest.mark.parametrize(
    ("endpoints", "part"),
    [(["ceph"], "ceph"), (["other"], None), (["127.0.0.1:9000"], None), (["10.0.0.1:443", "10.0.0.2:443"], None)],
)
def test_an_endpoint_is_the_culprit_only_if_its_name_means_one_store_everywhere(endpoints, part):
    stall = only_stall(judge(between("resnet", adding(starved(30), *map(store, endpoints)))), "storage", 40, 70)
    assert stall.part == part


def test_open_requests_do_not_hide_a_lack_of_cpus():
    only_stall(judge(between("resnet", adding(phase("cpus taken", 30), store("ceph", 1)))), "cpu", 40, 70)


def test_a_mount_without_counters_is_listed_as_not_measured():
    def missing(workload):
        mount = UnmeasuredMount(workload=workload, file_system="my_bucket", fs_type="fuse.gcsfuse")
        scene = between("resnet", phase("slow disk", 30))
        [stall] = judge([rows if second % 10 else [*rows, mount] for second, rows in enumerate(scene)]).stalls
        return set(stall.not_measured)

    assert missing(WORKLOAD) - missing("/job_8") == {"file_system_counters", "mount my_bucket"}


def test_io_pressure_is_no_evidence_beside_io_uring_even_with_a_busy_disk():
    uring = JobThreads(workload=WORKLOAD, waiting_for_storage=0, in_io_uring=1)
    scene = phase("slow loaders", 60, cgroup={"io_pressure_ms": 990}, disk={"queue_ms": 2000})
    assert {stall.cause for stall in judge(scene).stalls} == {"storage"}
    assert {stall.cause for stall in judge(adding(scene, uring)).stalls} == {"cpu"}


def test_a_slow_disk_is_still_seen_beside_io_uring():
    uring = JobThreads(workload=WORKLOAD, waiting_for_storage=0, in_io_uring=4)
    fault = adding(phase("slow disk", 30, tasks={"waiting_for_storage": 0, "blocked": 0}), uring)
    stall = only_stall(judge(between("resnet", fault)), "storage", 40, 70)
    assert not any("pressure" in line for line in stall.evidence)


def test_a_stopped_rank_is_the_culprit_of_a_hang():
    waits = phase("nccl", 40) + phase("hung", 30)
    stopped = waits[:40] + adding(waits[40:], JobThreads(workload=WORKLOAD, stopped=1))
    assert only_stall(judge(waits, n2=stopped), "hang", 40, 70).part == "n2"
