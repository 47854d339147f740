-- Each attempt that matches the filters, with its ledger in the range. Some have GPU time but no scheduler's record.
CREATE OR REPLACE TEMP TABLE matching AS
WITH used AS (
    SELECT cluster, job, attempt, state, sum(gpu_ms) / 1000 AS seconds, bool_or(short_name(node) = short_name($node)) AS is_on_node
    FROM usage(to_timestamp($since), to_timestamp(86400 * 100_000::BIGINT))
    GROUP BY cluster, job, attempt, state
),
ledgers AS (
    SELECT
        cluster, job, attempt, list({state: state, seconds: seconds}) AS ledger, bool_or(is_on_node) AS is_on_node,
        sum(seconds) AS gpu_seconds,
        sum(if(list_contains($not_lost, state), 0, seconds)) FILTER (state <> 'unmeasured') AS lost_gpu_seconds,
        arg_max(state, seconds) FILTER (NOT list_contains($not_lost, state)) AS cause
    FROM used
    GROUP BY cluster, job, attempt
),
recorded AS (FROM _files_jobs($since, 2**37) WHERE coalesce(end_time >= to_timestamp($since), true))
SELECT
    cluster, job, attempt, shown_as, name, owner, team, state, gpus, epoch(start_time)::BIGINT AS start_time,
    coalesce(gpu_seconds, 0) AS gpu_seconds, lost_gpu_seconds, cause, ledger
FROM recorded FULL JOIN ledgers USING (cluster, job, attempt)
WHERE {may_see}
    AND ($name IS NULL OR regexp_matches(name, replace(regexp_escape($name), '\*', '.*'), 'is'))
    AND ($owner IS NULL OR lower(owner) = lower($owner))
    AND ($team IS NULL OR lower(team) = lower($team))
    AND ($array IS NULL OR starts_with(shown_as, $array || '_') OR starts_with(shown_as, $array || '+'))
    AND ($node IS NULL OR is_on_node)
    AND ($cluster IS NULL OR cluster = $cluster)
    AND ($state IS NULL OR state = lower($state))
