-- Each node that a scheduler lists, or did. One that was scaled down is `gone`.
--: tables = ["node_states"]
SELECT
    short_name(node) AS host, arg_max(cluster, start_time) AS cluster, arg_max(gpus, start_time) AS gpus,
    bool_and(end_time IS NOT NULL) AS gone
FROM node_states
GROUP BY host
