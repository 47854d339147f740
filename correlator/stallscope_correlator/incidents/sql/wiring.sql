-- The parts that the wanted nodes depended on during the span.
--: tables = ["wiring"]
SELECT DISTINCT short_name(node) AS host, kind, part, via
FROM wiring
WHERE short_name(node) IN (SELECT host FROM wanted)
    AND seconds(start_time) <= $until AND coalesce(seconds(end_time) >= $since, true)
ORDER BY ALL
