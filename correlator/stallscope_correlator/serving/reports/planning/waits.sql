-- The waits of GPU jobs that were submitted in the range. Only a job that started has a wait.
WITH submitted AS (
    SELECT
        period, cluster, team, owner, "partition", qos, gpu_model, reason, start_time, end_time, submit_time,
        CASE
            WHEN gpus < 1 THEN 'part of a GPU'
            WHEN gpus = 1 THEN '1 GPU'
            WHEN gpus <= 4 THEN '2-4 GPUs'
            WHEN gpus <= 8 THEN '5-8 GPUs'
            WHEN gpus <= 64 THEN '9-64 GPUs'
            WHEN gpus <= 512 THEN '65-512 GPUs'
            ELSE 'over 512 GPUs'
        END AS size,
        gpus,
        if(start_time >= submit_time, epoch(start_time) - epoch(submit_time), NULL) AS wait_s,
        if(start_time IS NULL, epoch(coalesce(end_time, seen_time)) - epoch(submit_time), NULL) AS in_vain_s
    FROM (FROM jobs WHERE coalesce(submit_time, start_time) >= $since AND $filter) ASOF JOIN ($periods) ON coalesce(submit_time, start_time) >= period
    WHERE gpus > 0 AND coalesce(submit_time, start_time) < $until
)
SELECT
    $by,
    count(*) AS jobs,
    count(start_time) AS started,
    median(wait_s) AS median_wait_s,
    quantile_cont(wait_s, 0.95) AS p95_wait_s,
    max(wait_s) AS longest_wait_s,
    count(*) FILTER (start_time IS NULL AND end_time IS NOT NULL) AS never_started,
    median(in_vain_s) FILTER (end_time IS NOT NULL) AS gave_up_after_s,
    count(*) FILTER (start_time IS NULL AND end_time IS NULL) AS still_waiting,
    mode(reason ORDER BY reason) FILTER (start_time IS NULL) AS waiting_for,
    100 * count(coalesce(wait_s, in_vain_s)) / count(*) AS coverage_pct
FROM submitted
GROUP BY $by
ORDER BY $period, $size, jobs DESC, $by
