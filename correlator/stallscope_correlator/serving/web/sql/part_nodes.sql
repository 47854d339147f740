-- The nodes that a part belongs to or serves, as their agents name them.
WITH hosts AS (
    SELECT $name AS node WHERE $kind = 'node'
    UNION SELECT split_part($name, '/', 1) WHERE $kind = 'port'
    UNION SELECT arg_max(node, time) FROM _gpu_descriptions() WHERE $kind = 'gpu' AND gpu = $name
    UNION SELECT node FROM _files_wiring(2**37, 2**37) WHERE end_time IS NULL AND kind = $kind AND part = $name
    UNION SELECT node FROM _files_mount($newest - 5, $newest)
    WHERE ($kind = 'mount' AND file_system = $name) OR ($kind = 'server' AND server = $name)
)
SELECT DISTINCT short_name(node) AS node FROM hosts WHERE node IS NOT NULL ORDER BY node
