-- The nodes that a followed scheduler lists at some time, but not at `moment`: they are switched off, or removed.
CREATE OR REPLACE MACRO _departed(moment) AS TABLE
WITH listings AS (
    SELECT
        node,
        bool_or(start_time <= moment::TIMESTAMPTZ + INTERVAL 1 MINUTE AND coalesce(end_time > moment::TIMESTAMPTZ, true)) AS is_listed
    FROM node_states SEMI JOIN clusters USING (cluster)
    GROUP BY node
)
SELECT short_name(node) AS host FROM listings GROUP BY host HAVING NOT bool_or(is_listed)
