-- The plotted measures of the jobs' inference servers.
SELECT
    time, resolution_s, hash(node, workload) AS device, false AS blamed, queued AS requests_queued,
    first_token_ms / nullif(first_tokens, 0) / 1000 AS first_token, token_gap_ms / nullif(token_gaps, 0) AS token_gap
FROM {progress} JOIN members USING (node)
WHERE queued IS NOT NULL AND _cgroup_name(node, workload) IN (FROM workloads)
