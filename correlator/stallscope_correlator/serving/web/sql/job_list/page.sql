-- One page of the matching attempts.
WITH losses AS (
    SELECT hash(cluster, job, attempt) AS key, sum(gpu_ms) AS lost_ms
    FROM _booked($lo, $hi, NULL)
    WHERE $sort = 'lost' AND NOT list_contains($not_lost, state)
    GROUP BY key
),
-- Only numbers are joined and sorted, because a year has a million attempts.
chosen AS (
    SELECT matching.rowid AS row, if($sort = 'size', gpus, lost_ms) AS size, start_time AS began, key
    FROM matching LEFT JOIN losses USING (key)
    ORDER BY size DESC NULLS LAST, began DESC NULLS LAST, key
    LIMIT $limit OFFSET $offset
)
SELECT cluster, job, attempt, shown_as, name, owner, team, state, gpus, epoch(start_time)::BIGINT AS start_time
FROM matching JOIN chosen ON matching.rowid = chosen.row
ORDER BY size DESC NULLS LAST, began DESC NULLS LAST, chosen.key
