-- The banner of each dashboard: whether the data is simulated, and how new it is.
CREATE OR REPLACE MACRO _freshness(until) AS TABLE
SELECT concat_ws(
    ' ',
    (
        SELECT 'SIMULATED DATA: the cluster "simulated" is no real hardware.'
        FROM _files_node_states(2**37, 2**37) WHERE cluster = 'simulated' LIMIT 1
    ),
    CASE
        WHEN newest IS NULL THEN 'No agent has reported yet, so only what schedulers and imports say can be shown.'
        WHEN newest < _silent_before(until) THEN 'No agent has reported since ' || _utc(newest) || '.'
        ELSE 'The newest data is from ' || _utc(newest) || '.'
    END
) AS "Data"
FROM (SELECT max(time) AS newest FROM _latest())
