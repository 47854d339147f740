-- Each node's GPU model: the scheduler's latest name for it, or else the driver's.
CREATE OR REPLACE MACRO _node_models() AS TABLE
SELECT short_name(node) AS host, arg_max(gpu_model, (is_listed, start_time)) AS gpu_model
FROM (
    SELECT node, gpu_model, start_time, true AS is_listed FROM node_states
    UNION ALL
    SELECT node, model, last_seen_time, false FROM inventory
)
GROUP BY host
