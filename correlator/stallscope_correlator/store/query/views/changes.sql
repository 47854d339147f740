-- Each change of a version or a part. The first value seen is not a change.
SELECT start_time AS time, node, what, device, lag(value) OVER by_time AS before, value AS after
FROM versions
WINDOW by_time AS (PARTITION BY node, what, device ORDER BY start_time)
QUALIFY before <> after
