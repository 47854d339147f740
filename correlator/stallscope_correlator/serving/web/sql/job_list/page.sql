-- One page of the matching attempts.
WITH losses AS (
    SELECT hash(cluster, job, attempt) AS key, sum(gpu_ms) AS lost_ms
    FROM _booked($lo, $hi, NULL)
    WHERE $sort = 'lost' AND NOT list_contains($not_lost, state)
    GROUP BY key
)
SELECT cluster, job, attempt, shown_as, name, owner, team, state, gpus, epoch(start_time)::BIGINT AS start_time
FROM matching LEFT JOIN losses USING (key)
ORDER BY if($sort = 'size', gpus, lost_ms) DESC NULLS LAST, matching.start_time DESC NULLS LAST, key
LIMIT $limit OFFSET $offset
