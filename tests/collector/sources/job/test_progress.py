"""All metrics here are constructed."""

import pytest
from hypothesis import given

from stallscope_collector.errors import UserError
from stallscope_collector.sources import Source, Stage, Workload
from stallscope_collector.sources.job import metrics_endpoints
from stallscope_collector.sources.job.progress import JobProgress
from tests.collector.nodes import JOB, JOB_FOLDER, Node, process
from tests.support.damage import damaged

FILES = {"/proc/10/status": "Name:\tpython\nUid:\t1000\t1000\t1000\t1000\n", f"{JOB_FOLDER}/cgroup.procs": "9\n10\n"}


def holding(workload):
    class Holding(Source):
        name = "holding"
        stage = Stage.HOLDERS

        def sample(self, machine, tick):
            self.findings.workloads = [workload]
            return iter(())

    return Holding


def job(**options):
    return Node(holding(Workload(JOB, {"": JOB_FOLDER}, {10})), JobProgress, progress=options).tick(FILES)


def write(node, text):
    return node.tick(FILES, answers={"job_files": {"/run/p/7.prom of user 1000": text}}).table("progress")


def serve(node, text, address="127.0.0.1", isolated=False):
    listeners = {"9 10": [{"port": 8000, "addresses": ["127.0.0.1", address], "isolated": isolated}]}
    return node.tick(FILES, answers={"listeners": listeners, "job_pages": {f"{address}:8000": text}}).table("progress")


def vllm(n):
    values = {"num_requests_waiting": 4, "num_requests_running": 2, "prompt_tokens_total": n * 100}
    values |= {"generation_tokens_total": n * 20, "e2e_request_latency_seconds_count": n * 3}
    values |= {"e2e_request_latency_seconds_sum": n * 1.5, "request_queue_time_seconds_sum": n * 0.25}
    values |= {"time_to_first_token_seconds_count": n, "time_to_first_token_seconds_sum": n * 0.125}
    values |= {"num_requests_waiting_by_reason": 99, "kv_cache_usage_perc": 0.75, "num_preemptions_total": n}
    values |= {"inter_token_latency_seconds_count": n * 19, "inter_token_latency_seconds_sum": n * 0.5}
    values |= {"time_per_output_token_seconds_count": n * 19, "time_per_output_token_seconds_sum": n * 0.5}
    values |= {"prompt_tokens_cached_total": n * 30, "iteration_tokens_total_count": n * 9}
    values |= {"request_inference_time_seconds_sum": n * 1.25, "admission_rejections_total": n * 2}
    return "".join(f'vllm:{name}{{engine="{e}"}} {float(value)}\n' for name, value in values.items() for e in (0, 1))


def triton(n):
    values = {"count": n * 8, "request_success": n * 2, "pending_request_count": 5}
    values |= {"request_duration_us": n * 30_000, "queue_duration_us": n * 4000}
    values |= {"compute_infer_duration_us": n * 20_000, "exec_count": n}
    failures = "".join(
        f'nv_inference_request_failure{{reason="{each}"}} {n * 3}\n' for each in ("REJECTED", "CANCELED")
    )
    return failures + "".join(
        f'nv_inference_{name}{{model="m",version="1"}} {value}\n' for name, value in values.items()
    )


def test_nothing_is_read_unless_configured():
    node = job()
    assert (write(node, "stallscope_steps_total 1"), node.health("progress").status) == ([], "absent")


def test_steps_of_ranks_are_not_added_up():
    node = job(folder="/run/p")
    rows = [write(node, "".join(f'stallscope_steps_total{{rank="{r}"}} {n}\n' for r in (0, 1))) for n in (5, 8)]
    assert rows == [
        [{"workload": JOB, "unit": "steps"}],
        [{"workload": JOB, "unit": "steps", "done": 3, "interval_ms": 1000}],
    ]


def test_an_empty_file_loses_no_work_and_a_restart_invents_none():
    node = job(folder="/run/p", counters={"seen": "samples"})
    texts = ["seen 10", "", "seen 30", "seen 30", "seen 2", "seen 6"]
    found = [(row.get("done"), row.get("interval_ms")) for text in texts for row in write(node, text)]
    assert found == [(None, None), (20, 2000), (0, 1000), (None, 1000), (4, 1000)]


def test_vllm():
    node = job(ports=[8000])
    assert [serve(node, vllm(n)) for n in (1, 2)][1] == [
        {"workload": JOB, "interval_ms": 1000, "unit": "tokens", "done": 240, "queued": 8, "running": 4}
        | {"requests": 6, "request_ms": 3000, "queue_ms": 500, "first_tokens": 2, "first_token_ms": 250}
        | {"generated_tokens": 40, "cached_tokens": 60, "token_gaps": 38, "token_gap_ms": 1000, "batches": 18}
        | {"compute_ms": 2500, "kv_cache_pct": 75, "preemptions": 2, "rejected": 4}
    ]


def sglang(n, realtime=True):
    """Two ranks of one replica both report the scheduler's values, and the queue is also split by priority."""
    scheduler = {"num_queue_reqs{": 7, 'num_queue_reqs{priority="1",': 7, "num_running_reqs{": 3, "token_usage{": 0.5}
    scheduler |= {"num_retracted_requests_total{": n, "queue_time_seconds_sum{": n * 2}
    for mode, tokens in {"decode": 20, "prefill_compute": 70, "prefill_cache": 30}.items() if realtime else ():
        scheduler[f'realtime_tokens_total{{mode="{mode}",'] = n * tokens
    server = {"prompt_tokens_total": n * 500, "generation_tokens_total": n * 40}
    server |= {"inter_token_latency_seconds_count": n * 19, "inter_token_latency_seconds_sum": n * 0.5}
    server |= {"time_to_first_token_seconds_count": n, "time_to_first_token_seconds_sum": n * 3}
    lines = [f'sglang:{name}tp_rank="{rank}"}} {value}' for name, value in scheduler.items() for rank in (0, 1)]
    return "\n".join(lines + [f'sglang:{name}{{priority="1"}} {value}' for name, value in server.items()])


def test_sglang():
    node = job(ports=[8000])
    assert [serve(node, sglang(n)) for n in (1, 2)][1] == [
        {"workload": JOB, "interval_ms": 1000, "unit": "tokens", "done": 120, "queued": 7, "running": 3}
        | {"generated_tokens": 20, "cached_tokens": 30, "token_gaps": 19, "token_gap_ms": 500, "queue_ms": 2000}
        | {"first_tokens": 1, "first_token_ms": 3000, "kv_cache_pct": 50, "preemptions": 1}
    ]


def test_an_older_sglang_counts_tokens_as_requests_end():
    node = job(ports=[8000])
    (row,) = [serve(node, sglang(n, realtime=False)) for n in (1, 2)][1]
    assert (row["done"], row["generated_tokens"]) == (540, 40)


def test_triton():
    node = job(ports=[8000])
    assert [serve(node, triton(n)) for n in (1, 2)][1] == [
        {"workload": JOB, "interval_ms": 1000, "unit": "inferences", "done": 8, "queued": 5}
        | {"requests": 2, "request_ms": 30, "queue_ms": 4, "compute_ms": 20, "batches": 1, "rejected": 3}
    ]


def test_requests_to_vllm_behind_triton_count_once():
    node = job(ports=[8000])
    (row,) = [serve(node, triton(n) + vllm(n)) for n in (1, 2)][1]
    assert (row["unit"], row["requests"], row["request_ms"]) == ("tokens", 2, 30)


def test_a_pod_is_contacted_only_within_the_configured_networks():
    allowed, other = (job(ports=[8000], networks=[network]) for network in ("192.0.2.0/24", "198.51.100.0/24"))
    assert len(serve(allowed, triton(1), "192.0.2.5", isolated=True)) == 1
    assert serve(other, triton(1), "192.0.2.5", isolated=True) == []
    assert "must listen within `networks`" in other.health("progress/0").detail


def test_a_server_under_no_scheduler_may_be_the_parent_of_the_process_on_the_gpu():
    files = process(8) | process(10, parent=8) | process(11, parent=10) | process(12, parent=8)
    answers = {"listeners": {"8 10 11": [{"port": 80, "addresses": ["::1"]}]}, "job_pages": {"[::1]:80": vllm(1)}}
    node = Node(holding(Workload("pid:10", {}, {10})), JobProgress, progress={"ports": [80]})
    assert node.tick(files).tick(files, answers=answers).column("progress", "workload") == ["pid:10"]


@pytest.mark.parametrize(
    ("workload", "name"),
    [
        ("/slurm/uid_5/job_7", "7"),
        ("/k/kubepods-pod12345678_1234_1234_1234_123456789abc.slice", "12345678-1234-1234-1234-123456789abc"),
        (f"/system.slice/docker-{'0123456789abcdef' * 4}.scope", "0123456789ab"),
        ("pid:8", "8"),
    ],
)
def test_a_file_is_named_after_the_job_or_a_process_on_a_gpu(workload, name):
    assert metrics_endpoints.file_names(Workload(workload, {}, {10})) == [f"{name}.prom", "10.prom"]


@pytest.mark.parametrize("options", [{"networks": ["pods"]}, {"ports": [0]}, {"counters": {"a": "laps"}}])
def test_bad_options_are_refused(options):
    with pytest.raises(UserError):
        job(**options)


@given(damaged('vllm:num_requests_running{engine="0"} 2.0'))
def test_a_damaged_line_costs_only_itself(line):
    node = job(folder="/run/p")
    write(node, "stallscope_tokens_total 1\n")
    assert write(node, f"{line}\nstallscope_tokens_total 5\n")[0]["done"] == 4
    assert node.health("progress/0").status == "ok"


def test_damaged_and_impossible_values_are_counted():
    node = job(folder="/run/p")
    assert write(node, "stallscope_tokens_total x\nstallscope_steps_total -1\nstallscope_samples_total 1e300\n") == []
    assert [row["dropped_values"] for row in node.table("source_health") if row["source"] == "progress/0"] == [3]
