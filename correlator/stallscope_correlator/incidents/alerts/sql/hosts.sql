-- Some nodes as their schedulers know them.
--: tables = ["clusters", "node_states"]
SELECT short_name(node) AS host, arg_max((node, scheduler), node_states.start_time) AS listed
FROM node_states LEFT JOIN clusters USING (cluster)
WHERE list_contains($hosts, short_name(node))
GROUP BY host
