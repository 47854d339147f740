-- Each attempt in the range that matches the filters. Some have GPU time but no scheduler's record.
CREATE OR REPLACE TEMP TABLE matching AS
WITH unscheduled AS NOT MATERIALIZED (FROM _booked($lo, $hi, NULL) WHERE cluster IS NULL),
listed AS (
    SELECT cluster, job, attempt, shown_as, name, owner, team, state, gpus, start_time
    FROM _files_jobs($since, 2**37) WHERE coalesce(end_time >= to_timestamp($since), true)
    UNION ALL BY NAME
    SELECT job, min(time) AS start_time FROM unscheduled GROUP BY job
),
on_node AS (
    SELECT job, attempt FROM _files_grants($since, 2**37) WHERE short_name(node) = short_name($node)
    UNION
    SELECT job, 0 FROM unscheduled WHERE short_name(node) = short_name($node)
)
SELECT *, hash(cluster, job, attempt) AS key
FROM listed
WHERE {may_see}
    AND ($name IS NULL OR regexp_matches(name, replace(regexp_escape($name), '\*', '.*'), 'is'))
    AND ($owner IS NULL OR lower(owner) = lower($owner))
    AND ($team IS NULL OR lower(team) = lower($team))
    AND ($array IS NULL OR starts_with(shown_as, $array || '_') OR starts_with(shown_as, $array || '+'))
    AND ($node IS NULL OR (job, coalesce(attempt, 0)) IN (FROM on_node))
    AND ($cluster IS NULL OR cluster = $cluster)
    AND ($state IS NULL OR state = lower($state))
