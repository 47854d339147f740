-- Awaited GPUs that their node no longer has: in its latest minute it reads others, and says that it misses none.
--: tables = ["gpu", "source_health"]
WITH present AS (
    SELECT node, minute_end(t) AS minute, list(DISTINCT gpu) AS gpus, count(DISTINCT t) AS seconds
    FROM gpu SEMI JOIN awaited USING (node)
    WHERE lost = 0
    GROUP BY node, minute
    QUALIFY minute = max(minute) OVER (PARTITION BY node)
),
complete AS (
    SELECT node, minute_end(t) AS minute
    FROM source_health
    WHERE source = 'gpu_inventory'
    GROUP BY ALL
    HAVING bool_and(status = 'ok')
)
SELECT kind, part, node, device, minute
FROM awaited JOIN present USING (node) JOIN complete USING (node, minute)
-- An agent that has just started takes half a minute to miss a GPU.
WHERE NOT list_contains(gpus, part) AND seconds >= 50
