-- Each name under which telemetry is stored, with its short name.
SELECT short_name(node) AS host, node FROM (SELECT node FROM _latest() UNION SELECT node FROM _files_gpu_seen(0, 2**37))
