-- Each node that a scheduler lists, or did.
--: tables = ["node_states"]
SELECT short_name(node) AS host, arg_max(cluster, start_time) AS cluster FROM node_states GROUP BY host
