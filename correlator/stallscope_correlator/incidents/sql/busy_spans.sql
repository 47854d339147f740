-- The spans of `$span_s`, counted from 1970, in which an incident could open.
--: tables = ["risks", "stalls"]
SELECT DISTINCT unnest(range(seconds(start_time) // $span_s, (seconds(last_time) + $window_s) // $span_s + 1)) AS span
FROM (
    SELECT start_time, end_time AS last_time FROM stalls
    UNION ALL
    SELECT start_time, coalesce(end_time, start_time) FROM risks
)
