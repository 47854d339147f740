-- What was booked, and as `unmeasured` whatever else was granted, between two milliseconds.
CREATE OR REPLACE MACRO _usage(lo, hi, step) AS TABLE
WITH granted AS (
    FROM _granted(lo // 60000 * 60000, (hi + 59999) // 60000 * 60000)
),
ends AS (
    SELECT DISTINCT unnest([lo, hi - 1]) // 60000 * 60000 AS minute
),
cuts AS (
    SELECT minute, greatest(minute, lo) AS cut_lo, least(minute + 60000, hi) AS cut_hi FROM ends WHERE cut_hi - cut_lo < 60000
),
-- In a minute that the range cuts, each state counts by the share of the grant that lies inside.
shares AS (
    SELECT
        minute, cluster, job, attempt, node,
        sum(gpus * greatest(least(end_ms, cut_hi) - greatest(start_ms, cut_lo), 0))
        / nullif(sum(gpus * (least(end_ms, minute + 60000) - greatest(start_ms, minute))), 0) AS share
    FROM granted JOIN cuts ON start_ms < minute + 60000 AND end_ms > minute
    GROUP BY ALL
),
entries AS (
    SELECT epoch_ms(time) AS minute, cluster, job, attempt, node, state, gpu_ms, rules_version
    FROM _booked(
        lo, hi,
        _first_whole(lo, hi, step, 3600000), greatest(hi // 3600000 * 3600000, _first_whole(lo, hi, step, 3600000)), step
    )
    WHERE lo < hi AND (cluster IS NULL OR state <> 'unmeasured')
),
clipped AS (
    FROM entries WHERE minute BETWEEN lo AND hi - 60000
    UNION ALL
    SELECT minute, cluster, job, attempt, node, state, _gpu_ms(inside, 0, so_far - gpu_ms, so_far), rules_version
    FROM (
        SELECT
            *, coalesce(share, (cut_hi - cut_lo) / 60000) AS inside,
            sum(gpu_ms) OVER (PARTITION BY minute, cluster, job, attempt, node ORDER BY state ROWS UNBOUNDED PRECEDING) AS so_far
        FROM entries JOIN cuts USING (minute) LEFT JOIN shares USING (minute, cluster, job, attempt, node)
    )
),
booked AS (
    SELECT
        _bucket(minute, step) AS bucket, cluster, job, attempt, node, state,
        sum(gpu_ms)::BIGINT AS gpu_ms, max(rules_version) AS rules_version
    FROM clipped
    GROUP BY ALL
),
in_range AS (
    FROM (SELECT * REPLACE (greatest(start_ms, lo) AS start_ms, least(end_ms, hi) AS end_ms) FROM granted)
    WHERE start_ms < end_ms
),
balance AS (
    SELECT bucket, cluster, job, attempt, node, _gpu_ms(gpus, origin_ms, start_ms, end_ms) AS gpu_ms FROM _slices(in_range, step)
    UNION ALL
    SELECT bucket, cluster, job, attempt, node, -gpu_ms FROM booked WHERE cluster IS NOT NULL
)
FROM booked WHERE gpu_ms > 0
UNION ALL
SELECT bucket, cluster, job, attempt, node, 'unmeasured', sum(gpu_ms)::BIGINT, NULL
FROM balance
GROUP BY bucket, cluster, job, attempt, node
HAVING sum(gpu_ms) > 0
