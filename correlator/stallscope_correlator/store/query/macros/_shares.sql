-- From a relation of (who, state, chronic, gpu_ms): the percentages of each `who`'s GPU time, which add up to 100.
-- If none of its time was measured, only `unmeasured` is known.
CREATE OR REPLACE MACRO _shares(relation) AS TABLE
WITH kinds AS (
    SELECT
        who, gpu_ms,
        CASE
            WHEN blame_for(state, chronic) IS NULL THEN state
            WHEN state IN ('idle', 'startup') THEN 'idle'
            WHEN chronic THEN 'chronic'
            WHEN blame_for(state, chronic) = 'infrastructure' THEN 'faults'
            ELSE 'other'
        END AS kind
    FROM query_table(relation)
),
sums AS (
    SELECT
        who, sum(gpu_ms) AS all_ms, sum(if(kind = 'unmeasured', gpu_ms, 0)) AS unmeasured_ms,
        sum(if(kind = 'working', gpu_ms, 0)) AS working, sum(if(kind = 'underused', gpu_ms, 0)) AS underused,
        sum(if(kind = 'idle', gpu_ms, 0)) AS idle, sum(if(kind = 'chronic', gpu_ms, 0)) AS chronic,
        sum(if(kind = 'faults', gpu_ms, 0)) AS faults, sum(if(kind = 'other', gpu_ms, 0)) AS other
    FROM kinds
    GROUP BY who
    HAVING all_ms > 0
)
SELECT
    who, all_ms AS gpu_ms, round(100 * unmeasured_ms / all_ms, 1) AS unmeasured,
    round(100 * COLUMNS('^(working|underused|idle|chronic|faults|other)$') / if(unmeasured_ms < all_ms, all_ms, NULL), 1)
FROM sums
