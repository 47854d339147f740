-- When a followed scheduler stopped listing each node, if it has, and when it last listed the node again after a gap.
--: tables = ["node_states", "clusters"]
WITH states AS (
    SELECT
        short_name(node) AS host, start_time, end_time,
        max(end_time) OVER (PARTITION BY host ORDER BY start_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS last_end
    FROM node_states SEMI JOIN clusters USING (cluster)
)
SELECT
    host, if(bool_and(end_time IS NOT NULL), seconds(max(end_time)), NULL) AS departed,
    seconds(max(start_time) FILTER (start_time > last_end)) AS returned
FROM states
GROUP BY host
