-- The nodes that should report, and whether each did at `until`. Unlike `nodes`, it reads no telemetry.
CREATE OR REPLACE MACRO _expected(until) AS TABLE
WITH reported AS (
    SELECT short_name(node) AS host, arg_max(node, time) AS node, max(time) AS last_time FROM _latest() GROUP BY host
),
listed AS (
    SELECT short_name(node) AS host, any_value(node) AS node, max(state) AS state, max(reason) AS reason, max(gpus) AS gpus
    FROM _files_node_states(2**37, 2**37)
    WHERE end_time IS NULL
    GROUP BY host
),
spans AS (
    SELECT
        node, time > until::TIMESTAMPTZ AS ends_later,
        first_time <= until::TIMESTAMPTZ AND time >= _silent_before(until) AS covers
    FROM _files_gpu_seen(0, 2**37)
),
silent_then AS (
    SELECT short_name(node) FROM spans GROUP BY node HAVING bool_or(ends_later) AND NOT bool_or(covers)
)
SELECT
    host, coalesce(reported.node, listed.node) AS node, state, reason, gpus, last_time,
    coalesce(last_time >= _silent_before(until), false) AND host NOT IN (FROM silent_then) AS reporting
FROM reported FULL JOIN listed USING (host)
WHERE (last_time IS NOT NULL OR gpus > 0) AND (reporting OR host NOT IN (FROM _departed(until)))
