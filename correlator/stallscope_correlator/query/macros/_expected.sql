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
)
SELECT
    host, coalesce(heard.node, listed.node) AS node, state, reason, gpus, last_time,
    coalesce(last_time >= _silent_before(until), false) AS reporting
FROM heard FULL JOIN listed USING (host)
WHERE last_time IS NOT NULL OR gpus > 0
