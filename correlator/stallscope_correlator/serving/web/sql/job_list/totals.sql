-- The ledger of all matching attempts together, and how many are in each state.
SELECT
    (
        SELECT list(summed ORDER BY seconds DESC, state) FROM (
            SELECT state, sum(seconds) AS seconds FROM (SELECT unnest(ledger, recursive := true) FROM matching) GROUP BY state
        ) AS summed
    ) AS ledger,
    (
        SELECT list(counted ORDER BY jobs DESC, state) FROM (
            SELECT coalesce(state, 'unknown') AS state, count(*) AS jobs FROM matching GROUP BY ALL
        ) AS counted
    ) AS states
