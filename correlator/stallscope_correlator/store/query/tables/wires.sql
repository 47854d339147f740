-- `wiring` with short node names, and the time since which each node's wiring of that kind is known.
SELECT short_name(node) AS host, kind, part, via, start_time, end_time, min(start_time) OVER (PARTITION BY kind, node) AS known_time
FROM wiring
ORDER BY kind
