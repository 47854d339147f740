-- Every node that a scheduler lists now, or whose agent has ever reported.
WITH heard AS (
    SELECT short_name(node) AS name, arg_max(node, time) AS node, max(time) AS last_seen_time FROM _latest() GROUP BY name
),
listed AS (
    SELECT short_name(node) AS name, node, cluster, state, reason, gpus FROM _files_node_states(2**37, 2**37)
    WHERE end_time IS NULL
),
found AS (
    SELECT
        short_name(node) AS name, count(DISTINCT gpu) AS gpus
    FROM (
        FROM inventory
        QUALIFY last_seen_time = max(last_seen_time) OVER (PARTITION BY gpu)
    )
    GROUP BY name
)
SELECT
    coalesce(heard.node, listed.node) AS node, cluster, state, reason, coalesce(listed.gpus, found.gpus) AS gpus,
    heard.last_seen_time, coalesce(heard.last_seen_time >= _silent_before(now()), false) AS reporting
FROM heard FULL JOIN listed USING (name) LEFT JOIN found USING (name)
