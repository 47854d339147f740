-- The time spans in which some GPU job of a cluster was queued, each with the total length of the spans before it.
CREATE OR REPLACE MACRO _waits(lo, hi) AS TABLE
WITH queued AS (
    SELECT cluster, epoch_ms(submit_time) AS start_ms, epoch_ms(coalesce(start_time, end_time, seen_time)) AS end_ms
    FROM _files_jobs(lo // 1000, hi // 1000)
    WHERE gpus > 0 AND start_ms < end_ms AND start_ms < hi AND end_ms > lo AND NOT _is_held(start_time, reason)
),
-- A busy queue is seldom empty, so merging the jobs' spans leaves few.
beginnings AS (
    SELECT
        cluster, start_ms AS from_ms, max(end_ms) OVER (PARTITION BY cluster) AS last_ms,
        max(end_ms) OVER (PARTITION BY cluster ORDER BY start_ms ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier_ms
    FROM queued
    QUALIFY earlier_ms IS NULL OR from_ms > earlier_ms
),
merged AS (
    SELECT cluster, from_ms, lead(earlier_ms, 1, last_ms) OVER (PARTITION BY cluster ORDER BY from_ms) AS to_ms FROM beginnings
)
SELECT
    *, (sum(to_ms - from_ms) OVER (PARTITION BY cluster ORDER BY from_ms ROWS UNBOUNDED PRECEDING))::BIGINT - (to_ms - from_ms) AS before_ms
FROM merged
