-- The jobs, nodes and times whose raw rows outlive their retention. The margin is added later.
-- Any stored table may be named here. It holds at least the rows about the time that is being removed.
SELECT stalls.job, held.node, stalls.start_time, stalls.end_time
FROM stalls JOIN (SELECT DISTINCT cluster, job, attempt, node FROM ledger) AS held
    ON held.job = stalls.job AND (held.cluster, held.attempt) IS NOT DISTINCT FROM (stalls.cluster, stalls.attempt)
WHERE stalls.cause NOT IN ('checkpoint', 'idle')
