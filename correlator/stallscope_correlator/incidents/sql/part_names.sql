-- Each part that work can be planned on, by each name that someone may call it.
--: tables = ["mount", "node_states", "parts", "risks", "switch_port", "wiring"]
SELECT DISTINCT 'node' AS kind, short_name(node) AS called, called AS part
FROM (SELECT node FROM node_states UNION ALL SELECT node FROM wiring)
UNION
SELECT kind, unnest([part, if(kind = 'feed', split_part(part, '/', 1), part)]), part
FROM (SELECT kind, part FROM wiring UNION SELECT kind, part FROM parts)
UNION
SELECT 'mount', rtrim(unnest([file_system, coalesce(mount_point, file_system), coalesce(server, file_system)]), '/'), file_system
FROM (SELECT DISTINCT file_system, mount_point, server FROM mount WHERE file_system IS NOT NULL)
UNION
SELECT DISTINCT 'server', server, server FROM mount WHERE server IS NOT NULL
UNION
SELECT DISTINCT 'leaf', switch, switch FROM switch_port WHERE switch IS NOT NULL
UNION
SELECT DISTINCT part_kind, part, part FROM risks WHERE part_kind IN ('feed', 'mount')
