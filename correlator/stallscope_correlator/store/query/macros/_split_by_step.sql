-- The rows of a relation with `start_ms` and `end_ms`, split at the start of each step.
CREATE OR REPLACE MACRO _split_by_step(relation, step) AS TABLE
SELECT 0::BIGINT AS bucket, * FROM query_table(relation) WHERE step IS NULL
UNION ALL
SELECT
    epoch_ms(begins), * EXCLUDE (begins) REPLACE (
        greatest(start_ms, epoch_ms(begins)) AS start_ms, least(end_ms, epoch_ms(begins + step)) AS end_ms
    )
FROM (
    SELECT *, unnest(range(time_bucket(step, make_timestamp(start_ms * 1000)), make_timestamp(end_ms * 1000), step)) AS begins
    FROM query_table(relation)
    WHERE step IS NOT NULL
)
