-- The stored ledger for a part of one minute. Each state counts by the share of the grant that lies in that part.
CREATE OR REPLACE MACRO _booked_partial_minute(lo, hi, step) AS TABLE
WITH shares AS (
    SELECT
        cluster, job, attempt, node,
        sum(gpus * greatest(least(end_ms, hi) - greatest(start_ms, lo), 0)) / nullif(sum(gpus * (end_ms - start_ms)), 0) AS share
    FROM _granted(lo - lo % 60000, lo - lo % 60000 + 60000)
    GROUP BY ALL
)
SELECT
    time, cluster, job, attempt, node, state,
    _gpu_ms(coalesce(share, (hi - lo) / 60000), 0, so_far - gpu_ms, so_far) AS gpu_ms, rules_version, chronic
FROM (
    SELECT
        *, sum(gpu_ms) OVER (PARTITION BY cluster, job, attempt, node ORDER BY state, chronic ROWS UNBOUNDED PRECEDING) AS so_far
    FROM _files_ledger(lo // 60000 * 60, lo // 60000 * 60)
    WHERE lo < hi AND time = to_timestamp(lo // 60000 * 60)
) LEFT JOIN shares USING (cluster, job, attempt, node)
