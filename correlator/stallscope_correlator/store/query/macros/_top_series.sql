-- From a relation of (time, metric, value): the six series with the highest peaks, and the median of all.
CREATE OR REPLACE MACRO _top_series(relation) AS TABLE
WITH points AS MATERIALIZED (
    SELECT time, metric, value::DOUBLE AS value FROM query_table(relation) WHERE value IS NOT NULL AND metric IS NOT NULL
),
peaks AS (SELECT metric, max(value) AS peak FROM points GROUP BY metric)
FROM points SEMI JOIN (FROM peaks ORDER BY peak DESC, metric LIMIT 6) USING (metric)
UNION ALL
SELECT time, 'median of all', median(value) FROM points WHERE (SELECT count(*) FROM peaks) > 6 GROUP BY time
