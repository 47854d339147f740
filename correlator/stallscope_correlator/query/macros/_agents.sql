-- Each name under which telemetry is stored, with its short form. Joining this spares shortening it in every row.
CREATE OR REPLACE MACRO _agents() AS TABLE
SELECT node, short_name(node) AS host FROM (SELECT node FROM _latest() UNION SELECT node FROM _files_gpu_seen(0, 2**37))
