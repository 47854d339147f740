-- What schedulers allocated, clipped to a range. A grant without an end counts for as long as its job was seen.
CREATE OR REPLACE MACRO _granted(lo, hi) AS TABLE
WITH whole AS (
    SELECT cluster, job, attempt, node, gpus, start_time, end_time, false AS is_open
    FROM _files_grants(lo // 1000, hi // 1000)
    WHERE end_time > to_timestamp(lo // 1000) AND start_time <= to_timestamp(hi // 1000)
    UNION ALL
    SELECT cluster, job, attempt, node, held.gpus, held.start_time, coalesce(its.end_time, its.seen_time), true
    FROM _files_jobs(lo // 1000, hi // 1000) AS its JOIN _files_grants(2**37, 2**37) AS held USING (cluster, job, attempt)
    WHERE held.end_time IS NULL
)
SELECT
    cluster, job, attempt, node, gpus, is_open,
    epoch_ms(start_time) AS origin_ms,
    greatest(origin_ms, lo) AS start_ms,
    least(epoch_ms(end_time), hi, _mark('accounts_end') * 1000) AS end_ms
FROM whole
WHERE start_time IS NOT NULL AND end_time IS NOT NULL AND start_ms < end_ms
