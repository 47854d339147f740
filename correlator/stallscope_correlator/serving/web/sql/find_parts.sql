-- The nodes and other parts that go by `$typed`, or else those whose names hold it. `$typed` is in lower case.
WITH known AS (
    SELECT 'node' AS kind, short_name(node) AS name, name AS called, NULL AS node
    FROM (SELECT node FROM _latest() UNION SELECT node FROM node_states UNION SELECT node FROM _files_wiring(2**37, 2**37))
    UNION ALL
    SELECT 'node', short_name(node), value, NULL FROM _files_versions(2**37, 2**37) WHERE what = 'board'
    UNION ALL
    SELECT 'gpu', gpu, unnest([gpu, regexp_replace(gpu, '^GPU-', ''), serial]), arg_max(node, time) OVER (PARTITION BY gpu)
    FROM _gpu_descriptions()
    UNION ALL
    SELECT DISTINCT kind, part, part, NULL FROM _files_wiring(2**37, 2**37) WHERE kind <> 'bmc'
    UNION ALL
    SELECT 'mount', file_system, unnest([file_system, mount_point]), NULL
    FROM (SELECT DISTINCT file_system, mount_point FROM _files_mount($newest - 5, $newest) WHERE file_system IS NOT NULL)
    UNION ALL
    SELECT DISTINCT part_kind, if(part_kind = 'node', short_name(part), part) AS name, name, NULL
    FROM (SELECT part_kind, part FROM incidents UNION SELECT part_kind, part FROM risks)
    WHERE part IS NOT NULL
)
SELECT
    kind, name, max(node) AS node,
    bool_or(lower(called) IN ($typed, rtrim($typed, '/')) OR (kind = 'node' AND name = short_name($typed))) AS is_exact
FROM known
GROUP BY kind, name
HAVING is_exact OR bool_or(contains(lower(called), $typed))
ORDER BY is_exact DESC, kind = 'gpu', name
LIMIT $most
