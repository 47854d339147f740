-- Load on the file systems in `members`. An operation counts like a mebibyte, so that a storm of small ones shows.

CREATE OR REPLACE TEMP VIEW flows AS
SELECT node, t, coalesce(operations, 0) + coalesce(read_kib + written_kib, 0) / 1024 AS amount
FROM mount SEMI JOIN members USING (file_system)
