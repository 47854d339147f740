-- Some nodes as their schedulers know them. A Slurm node in a pod is drained by cordoning its host.
--: tables = ["clusters", "node_states"]
SELECT
    short_name(node) AS host,
    arg_max((node, if(shown_as IS NULL, scheduler, 'kubernetes')), node_states.start_time) AS listed
FROM node_states LEFT JOIN clusters USING (cluster)
WHERE list_contains($hosts, short_name(node))
GROUP BY host
