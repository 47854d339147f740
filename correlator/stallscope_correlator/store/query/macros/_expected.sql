-- Like `nodes`, but without reading any telemetry, and with silence judged at the end of a range.
CREATE OR REPLACE MACRO _expected(until) AS TABLE
WITH heard AS (
    SELECT short_name(node) AS host, arg_max(node, time) AS node, max(time) AS last_time FROM _latest() GROUP BY host
),
listed AS (
    SELECT short_name(node) AS host, any_value(node) AS node, max(state) AS state, max(reason) AS reason, max(gpus) AS gpus
    FROM _files_node_states(2**37, 2**37)
    WHERE end_time IS NULL
    GROUP BY host
),
spells AS (
    SELECT
        node, time > until::TIMESTAMPTZ AS ends_later,
        first_time <= until::TIMESTAMPTZ AND time >= _silent_before(until) AS covers
    FROM _files_gpu_seen(0, 2**37)
),
back_by_now AS (
    SELECT short_name(node) FROM spells GROUP BY node HAVING bool_or(ends_later) AND NOT bool_or(covers)
)
SELECT
    host, coalesce(heard.node, listed.node) AS node, state, reason, gpus, last_time,
    coalesce(last_time >= _silent_before(until), false) AND host NOT IN (FROM back_by_now) AS reporting
FROM heard FULL JOIN listed USING (host)
WHERE last_time IS NOT NULL OR gpus > 0
