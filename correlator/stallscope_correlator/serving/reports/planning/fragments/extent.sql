-- The first and the last time in the schedulers' records.
WITH spans AS (
    SELECT least(submit_time, start_time) AS since, greatest(submit_time, end_time, seen_time) AS until FROM jobs
    UNION ALL
    SELECT start_time, greatest(start_time, end_time) FROM node_states
    UNION ALL
    SELECT seen_time, seen_time FROM clusters
)
SELECT min(since) AS since, max(until) AS until FROM spans
