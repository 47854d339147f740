"""Signals of a job's own cgroups and processes: what they use, what they wait for, and their own progress."""

import polars as pl
from polars import col

from stallscope_correlator.analysis.signals.declaration import (
    Signal,
    SignalGroup,
    mib_per_second,
    per_second,
    time_share,
)
from stallscope_correlator.analysis.signals.gpu import EVENT_S, IS_RECENT


def _of_workloads(table: str, **signals: Signal) -> SignalGroup:
    return SignalGroup(table, ("node", "workload"), "workload", signals)


def _mean(total: str, count: str) -> pl.Expr:
    return pl.when(col(count) > 0).then(col(total) / col(count))


GROUPS = (
    _of_workloads(
        "cgroup",
        cores=Signal(time_share("cpu_ms"), "CPUs in use: {:.1f}"),
        cpu_pressure=Signal(time_share("cpu_pressure_ms"), "the job's CPU pressure: {:.0%}"),
        cpu_throttled=Signal(time_share("cpu_throttled_ms"), "time held back by its CPU quota: {:.0%}"),
        io_pressure=Signal(time_share("io_pressure_ms"), "the job's I/O pressure: {:.0%}"),
        memory_pressure=Signal(time_share("memory_pressure_ms"), "the job's memory pressure: {:.0%}"),
        cgroup_written_mib=Signal(mib_per_second("disk_written_kib")),
    ),
    _of_workloads(
        "tasks",
        processes=Signal(col("processes")),
        tasks_read_s=Signal(col("interval_ms") / 1000, combine="min", is_total=True),
        loader_cores=Signal(time_share("helper_cpu_ms"), "CPUs used by its loaders: {:.1f}"),
        busiest_loader=Signal(time_share("busiest_helper_ms"), "its busiest loader's use of one CPU: {:.0%}"),
        main_thread=Signal(time_share("busiest_main_thread_ms"), "its main thread's use of one CPU: {:.0%}"),
        run_queue=Signal(time_share("longest_runqueue_ms"), "time that a process was ready and had no CPU: {:.0%}"),
        major_faults=Signal(per_second("major_faults"), "its major page faults: {:,.0f}/s"),
        # Without the right to see where a process sleeps, uninterruptible sleep is the best sign.
        storage_waiters=Signal(
            pl.coalesce("waiting_for_storage", "blocked"), "its processes that wait for storage: {:.1f}"
        ),
        memory_waiters=Signal(col("waiting_for_memory"), "its processes asleep in reclaim or swap: {:.1f}"),
        peer_waiters=Signal(col("waiting_for_peer"), "its GPU processes asleep on a lock or socket: {:.1f}"),
        read_mib=Signal(mib_per_second("read_call_kib"), "its reads: {:,.0f} MiB/s", "mean"),
        write_call_mib=Signal(mib_per_second("write_call_kib")),
        process_written_mib=Signal(mib_per_second("storage_written_kib")),
    ),
    _of_workloads(
        "job_threads",
        waiting_threads=Signal(col("waiting_for_storage"), "its threads that wait for storage: {:.1f}"),
        in_io_uring=Signal(col("in_io_uring"), "its threads asleep in io_uring: {:.1f}"),
        stopped_ranks=Signal(col("stopped"), "its processes that a signal or a debugger has stopped: {:.0f}"),
    ),
    _of_workloads(
        "progress",
        throughput=Signal(per_second("done"), "its own count of work: {:,.0f}/s", "mean"),
        counts_progress=Signal(col("done").sign()),
        requests_queued=Signal(col("queued"), "requests queued: {:,.0f}"),
        requests_running=Signal(col("running"), "requests being served: {:,.0f}"),
        token_gap_ms=Signal(_mean("token_gap_ms", "token_gaps"), "time between tokens: {:,.1f} ms"),
        first_token_ms=Signal(_mean("first_token_ms", "first_tokens"), "time to the first token: {:,.0f} ms"),
        compute_ms=Signal(_mean("compute_ms", "requests"), "the model's time for each request: {:,.1f} ms"),
        kv_cache=Signal(col("kv_cache_pct") / 100),
    ),
    SignalGroup(
        "host",
        ("node",),
        "node",
        {
            "swap_in": Signal(per_second("swap_in_pages"), "pages swapped in on the node: {:,.0f}/s"),
            "node_cpu_pressure": Signal(time_share("cpu_pressure_ms"), "the node's CPU pressure: {:.0%}"),
            "node_io_pressure": Signal(time_share("io_pressure_ms"), "the node's I/O pressure: {:.0%}"),
            "node_memory_pressure": Signal(time_share("memory_pressure_ms"), "the node's memory pressure: {:.0%}"),
        },
    ),
    SignalGroup(
        "event",
        ("node", "cgroup"),
        "node",
        {"oom_killed": Signal(pl.lit(1))},
        rows=IS_RECENT & (col("kind") == "oom_kill"),
        valid_s=EVENT_S,
        belongs=(col("cgroup") + "/").str.starts_with(col("workload") + "/"),
    ),
)
