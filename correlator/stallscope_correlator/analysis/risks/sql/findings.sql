-- The worst and then the latest finding about each subject, in each minute.
SELECT part, node, device, first, last, part_kind, unnest(finding)
FROM (
    SELECT
        part, node, device, part_kind, min(t) AS first, max(t) AS last,
        arg_max(finding, t + if(finding.severity = 'critical', 60, 0)) AS finding
    FROM judged
    WHERE finding IS NOT NULL
    GROUP BY part, node, device, part_kind, minute_end(t)
)
