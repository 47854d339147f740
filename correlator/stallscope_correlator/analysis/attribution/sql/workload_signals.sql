-- What each job's own cgroups and processes used and waited for in each second.

CREATE OR REPLACE TEMP TABLE workload_signals AS
WITH rates AS (
    SELECT
        job, t, node, wait_channel,
        coalesce(share(c.cpu_ms, c.interval_ms), share(p.cpu_ms, p.interval_ms)) AS cores,
        share(c.cpu_pressure_ms, c.interval_ms) AS cpu_pressure,
        share(c.cpu_throttled_ms, c.interval_ms) AS cpu_throttled,
        share(c.io_pressure_ms, c.interval_ms) AS io_pressure,
        share(c.memory_pressure_ms, c.interval_ms) AS memory_pressure,
        p.processes,
        share(p.helper_cpu_ms, p.interval_ms) AS helper_cores,
        share(p.busiest_helper_ms, p.interval_ms) AS busiest_helper,
        share(p.busiest_main_thread_ms, p.interval_ms) AS main_thread,
        share(p.longest_runqueue_ms, p.interval_ms) AS runqueue,
        per_s(p.major_faults, p.interval_ms) AS major_faults,
        p.blocked,
        p.waiting_for_storage AS storage_waiters,
        p.waiting_for_memory AS memory_waiters,
        p.waiting_for_peer AS peer_waiters,
        mib_per_s(p.read_call_kib, p.interval_ms) AS read_call_mib,
        mib_per_s(p.write_call_kib, p.interval_ms) AS write_call_mib,
        greatest(
            mib_per_s(p.storage_written_kib, p.interval_ms), mib_per_s(c.disk_written_kib, c.interval_ms)
        ) AS written_mib,
        per_s(progress.done, progress.interval_ms) AS throughput,
        sign(progress.done) AS reports_progress,
        progress.queued AS requests_queued,
        progress.running AS requests_running
    FROM new_workloads
    LEFT JOIN cgroup AS c USING (node, workload, t)
    LEFT JOIN tasks AS p USING (node, workload, t)
    LEFT JOIN progress USING (node, workload, t)
)
SELECT
    job, t,
    max(COLUMNS(* EXCLUDE (job, t, node))),
    arg_max(node, (coalesce(greatest(cpu_pressure, cpu_throttled, runqueue), 0), node)) AS cpu_node,
    arg_max(node, (coalesce(memory_pressure, 0) + coalesce(memory_waiters, 0), coalesce(major_faults, 0), node))
        AS memory_node,
    arg_max(node, (coalesce(io_pressure, 0) + coalesce(storage_waiters, blocked, 0), node)) AS storage_node
FROM rates
GROUP BY job, t;
