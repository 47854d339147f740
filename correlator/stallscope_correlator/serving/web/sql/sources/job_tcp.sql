-- The plotted measures of the jobs' own TCP connections, also in a pod's network namespace.
SELECT
    time, resolution_s, hash(node, workload) AS device, blamed,
    (sending_ms - coalesce(receiver_limited_ms, 0)) * 100 / nullif(interval_ms, 0) AS job_in_network,
    rtt_us / 1000 AS job_round_trip, retransmits * 100 / nullif(segments_out, 0) AS job_retransmits
FROM {job_tcp} JOIN members USING (node)
WHERE _cgroup_name(node, workload) IN (FROM workloads)
