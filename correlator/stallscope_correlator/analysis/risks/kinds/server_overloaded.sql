-- An inference server that is asked for more than it can serve. Its GPUs work, so this is no stall.
-- A slowed server has a queue too. So a minute in which its job stalled proves nothing, nor does one in which it catches up.
--: tables = ["grants", "progress", "stalls"]
--: owner = "operations"
--: healthy_minutes = 3
--: suspect.progress = "queued > 0 OR rejected > 0"

WITH minutes AS (
    SELECT
        node, workload, _cgroup_name(node, workload) AS cgroup_name, min(t) AS first, max(t) AS last,
        sum(interval_ms) / 1000 AS seconds, sum(done) AS work, max(queued) AS most_queued,
        avg((queued > 0)::INTEGER) AS queued_share, avg((rejected > 0)::INTEGER) AS rejecting_share,
        greatest(sum(requests), sum(first_tokens), 1) AS served, coalesce(sum(rejected), 0) AS refused,
        regr_slope(queued, t) * seconds AS growth,
        -- By Little's law. The server's own latencies count a request only once its wait is over.
        avg(queued) * seconds / served AS wait_s,
        sum(request_ms - queue_ms) / nullif(sum(requests), 0) / 1000 AS service_s,
        sum(first_token_ms) / nullif(sum(first_tokens), 0) / 1000 AS first_token_s,
        max(kv_cache_pct) AS cache_pct, sum(preemptions) AS preempted
    FROM progress
    WHERE queued IS NOT NULL AND interval_ms > 0
    GROUP BY node, workload, minute_end(t)
),
servers AS (
    SELECT
        *,
        coalesce((SELECT min(job) FROM grants WHERE cgroup_name IN (grants.workload, pod_name)), cgroup_name) AS its_job,
        least(5, greatest(0.5, 10 * coalesce(service_s, 5))) AS limit_s,
        (queued_share >= 0.9 AND wait_s >= limit_s) OR coalesce(rejecting_share >= 0.5 AND refused >= 0.05 * served, false)
            AS is_behind
    FROM minutes
    WHERE seconds >= 45
)
SELECT
    first AS t, 'job' AS part_kind, its_job AS part, node, workload AS device,
    CASE WHEN is_behind THEN finding(
        'warning', 'the server of job ' || its_job || ' is overloaded: more requests come than it can serve',
        [
            format('requests queued: up to {:,}', most_queued),
            format('time in the queue: {:,.1f} s (limit {:.1f} s)', wait_s, limit_s),
            format('time to the first token: {:,.1f} s', first_token_s),
            format('requests that came: {:,.1f}/s, of which it served {:,.1f}/s', (served + growth + refused) / seconds, served / seconds),
            if(refused > 0, format('requests refused: {:,.1f}/s', refused / seconds), NULL),
            format('KV cache in use: {}%', cache_pct),
            if(preempted > 0, format('requests put back in the queue for lack of KV cache: {:,.1f}/s', preempted / seconds), NULL)
        ]
    ) END AS finding
FROM servers
WHERE NOT is_behind OR (work > 0 AND growth > -0.05 * served AND NOT EXISTS (
    FROM stalls
    WHERE job = its_job AND NOT coalesce(chronic, false) AND lost_fraction >= 0.15
        AND epoch(start_time) < last AND epoch(end_time) > first
))
