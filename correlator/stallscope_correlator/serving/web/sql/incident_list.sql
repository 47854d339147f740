-- One page of the incidents that match, each with the totals of all. An empty page is one row with the totals alone.
WITH matching AS (
    FROM _files_incidents($since, 2**37)
    WHERE coalesce(end_time > to_timestamp($since), true)
        AND ($state IS NULL OR (end_time IS NULL) = ($state = 'open'))
        AND ($severity IS NULL OR severity = $severity)
        AND ($owner IS NULL OR owner = $owner)
        AND ($cause IS NULL OR cause = lower($cause))
        AND ($node IS NULL OR list_contains(list_transform(nodes, lambda each: short_name(each)), short_name($node)))
        AND ($part IS NULL OR lower(part) = lower($part))
        AND ($viewer IS NULL OR id IN (
            SELECT incident FROM incident_jobs SEMI JOIN (FROM jobs WHERE {may_see}) USING (cluster, job, attempt)
        ))
),
shown AS (
    SELECT
        * REPLACE (
            epoch(start_time)::BIGINT AS start_time, epoch(end_time)::BIGINT AS end_time,
            epoch(detected_time)::BIGINT AS detected_time, epoch(notified_time)::BIGINT AS notified_time,
            epoch(seen_time)::BIGINT AS seen_time
        ),
        row_number() OVER (ORDER BY if($sort = 'lost', lost_gpu_seconds, 0) DESC, matching.start_time DESC, id) AS position
    FROM matching
    QUALIFY position BETWEEN $offset + 1 AND $offset + $limit
)
FROM (SELECT count(*) AS total, coalesce(sum(lost_gpu_seconds), 0) AS total_lost FROM matching) LEFT JOIN shown ON true
ORDER BY position
