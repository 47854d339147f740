-- Joins the rows of a relation with `start_ms` and `end_ms` wherever less than `gap_ms` lies between them.
CREATE OR REPLACE MACRO _merge_spans(relation, gap_ms) AS TABLE
WITH marked AS (
    SELECT start_ms, end_ms, coalesce(start_ms - max(end_ms) OVER earlier >= gap_ms, true) AS begins
    FROM (SELECT start_ms, max(end_ms) AS end_ms FROM query_table(relation) WHERE start_ms < end_ms GROUP BY start_ms)
    WINDOW earlier AS (ORDER BY start_ms ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT min(start_ms) AS start_ms, max(end_ms) AS end_ms
FROM (SELECT *, sum(begins::INT) OVER (ORDER BY start_ms) AS run FROM marked)
GROUP BY run
