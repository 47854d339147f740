-- For each attempt of a job in a range, a paragraph that says whether the cluster slowed it.
CREATE OR REPLACE MACRO _job_verdicts(id, since, until) AS TABLE
WITH shares AS (
    SELECT
        *, 100 * gpu_ms / sum(gpu_ms) OVER (PARTITION BY cluster, attempt) AS pct,
        if(state = 'startup', NULL, blame_for(state, chronic)) AS blame
    FROM _job_states(id, since, until)
),
totals AS (
    SELECT
        cluster, attempt, sum(gpu_ms) / 3.6e6 AS gpu_hours, sum(if(blame = 'infrastructure', pct, 0)) AS infrastructure,
        sum(if(blame = 'job' AND NOT chronic, pct, 0)) AS own, sum(if(chronic, pct, 0)) AS chronic_waiting,
        sum(if(blame = 'unexplained', pct, 0)) AS unexplained, greatest(infrastructure, own, chronic_waiting, unexplained, 1) AS largest,
        sum(if(state = 'underused', pct, 0)) AS underused, sum(if(state = 'unmeasured', pct, 0)) AS unmeasured,
        string_agg(format('{:.1f}% to {}', pct, _state_label(state, chronic)), ', ' ORDER BY pct DESC)
            FILTER (blame IS NOT NULL AND pct >= 0.05) AS losses
    FROM shares
    GROUP BY cluster, attempt
),
worst AS (
    SELECT
        cluster, attempt,
        arg_max(format('The worst stall began at {}: {}.', _utc(start_time), rtrim(summary, '.')), lost_gpu_seconds) AS stall
    FROM _stalls_in(since, until) WHERE job = id GROUP BY ALL
),
overloads AS (
    SELECT held.cluster, held.attempt, max(risk.start_time) AS began, arg_max_null(risk.end_time, risk.start_time) AS ended
    FROM risks AS risk
    LEFT JOIN (FROM _files_grants(_ms(since) // 1000, _ms(until) // 1000) WHERE job = id) AS held
        ON short_name(held.node) = short_name(risk.node)
        AND risk.start_time BETWEEN held.start_time AND coalesce(held.end_time, 'infinity')
    WHERE kind = 'server_overloaded' AND part = id
        AND risk.start_time < until::TIMESTAMPTZ AND coalesce(risk.end_time > since::TIMESTAMPTZ, true)
    GROUP BY ALL
)
SELECT totals.attempt, concat_ws(
    ' ',
    format(CASE
        WHEN infrastructure = largest THEN 'The cluster slowed job {}.'
        WHEN own = largest THEN 'Job {} lost time mostly to its own work or idleness.'
        WHEN chronic_waiting = largest THEN 'Job {} waited as it usually does, and no part of the cluster is shown to be at fault.'
        WHEN unexplained = largest THEN 'Job {} lost time, and the cause may be the job''s or the cluster''s.'
        WHEN began IS NOT NULL THEN 'The server of job {} was asked for more than it could serve.'
        WHEN unmeasured >= 20 THEN 'Too little of job {} was measured to say whether it was slowed.'
        WHEN losses IS NOT NULL THEN 'Job {} lost little time.'
        ELSE 'Nothing was seen to slow job {}.'
    END, id),
    format('From {} to {} it held {:.1f} GPU-hours', _utc(_minute_before(since)), _utc(_minute_after(until)), gpu_hours)
    || coalesce(' and lost ' || losses, '') || '.',
    stall,
    'Its server was overloaded from ' || _utc(began) || coalesce(' to ' || _utc(ended), ' on') || ', which is demand and no lost GPU time.',
    if(underused >= 1, format('Its GPUs were underused for {:.1f}%, which is its own way of working.', underused), NULL),
    format('{:.1f}% of its time was not measured.', unmeasured)
) AS verdict
FROM totals
LEFT JOIN worst ON (worst.cluster, worst.attempt) IS NOT DISTINCT FROM (totals.cluster, totals.attempt)
LEFT JOIN overloads ON (overloads.cluster, overloads.attempt) IS NOT DISTINCT FROM (totals.cluster, totals.attempt)
