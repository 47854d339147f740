-- The short names of the nodes to plot: the jobs' and the culprit's. With no job, the most alike by name are its peers.
-- Of many, those with the lowest `position` are plotted, which are always the same.
CREATE OR REPLACE TEMP TABLE hosts AS
WITH used AS (
    SELECT node FROM _files_grants($first_attempt, 2**37) SEMI JOIN chosen USING (cluster, job, attempt)
    UNION
    SELECT node FROM _files_ledger($since - 60, $until)
    WHERE cluster IS NULL AND job IN (SELECT job FROM chosen WHERE cluster IS NULL)
),
suspects AS (
    SELECT node FROM given_culprits
    UNION
    SELECT node FROM _files_wiring($since, 2**37)
    WHERE kind = $kind AND part = $part AND NOT EXISTS (FROM given_culprits)
),
alike AS (
    SELECT node FROM _latest()
    WHERE NOT EXISTS (FROM chosen) AND short_name(node) NOT IN (SELECT short_name(node) FROM suspects)
    ORDER BY levenshtein(short_name(node), (SELECT min(short_name(node)) FROM suspects)), node
    LIMIT 16
)
SELECT
    short_name(node) AS host,
    -- A file system's clients only wait for it.
    bool_or(is_suspect) AND coalesce($kind, '') NOT IN ('mount', 'server') AS blamed,
    row_number() OVER (PARTITION BY blamed ORDER BY if($in_order, host, NULL), hash(host)) AS position
FROM (SELECT node, true AS is_suspect FROM suspects UNION ALL SELECT node, false FROM (FROM used UNION FROM alike))
WHERE node IS NOT NULL
GROUP BY host
