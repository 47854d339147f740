-- What those nodes depend on. The topology may have been given only afterwards, so later records count too.
CREATE OR REPLACE TEMP TABLE wired AS
SELECT DISTINCT
    host, kind, part, via,
    (kind = $kind AND part = $part) OR (kind = 'feed' AND $kind = 'rack' AND hosts.blamed) AS blamed
FROM _files_wiring($since, 2**37) JOIN hosts ON host = short_name(node)
WHERE position <= $most_nodes AND (end_time IS NULL OR end_time > to_timestamp($since))
