-- The end of the last stall that blames a node, or one of its GPUs or ports.
--: tables = ["stalls"]
SELECT seconds(max(end_time)) AS time
FROM stalls
WHERE part_kind IN ('gpu', 'port', 'node') AND cause IN ('hardware', 'thermal', 'power', 'network', 'storage')
    AND chronic IS NOT true AND short_name(culprits[1]) = $host
