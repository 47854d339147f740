-- How often on-call marked the verdicts of each cause right or wrong. The last mark on an incident counts.
WITH marks AS (
    SELECT incident AS id, arg_max(kind, incident_notes.id) AS mark, arg_max_null(true_cause, incident_notes.id) AS true_cause
    FROM incident_notes
    WHERE kind IN ('right', 'wrong')
    GROUP BY incident
)
SELECT
    $by, count(*) AS incidents, count(mark) AS marked,
    count(*) FILTER (mark = 'right') AS marked_right, count(*) FILTER (mark = 'wrong') AS marked_wrong,
    100 * marked_right / nullif(marked, 0) AS precision_pct,
    count(*) FILTER (true_cause = 'none') AS false_alarms,
    mode(true_cause ORDER BY true_cause) AS usual_true_cause
FROM incidents LEFT JOIN marks USING (id)
WHERE start_time >= $since AND start_time < $until AND (phase <> 'merged' OR mark IS NOT NULL) AND $filter
GROUP BY $by
ORDER BY marked DESC, incidents DESC, $by
