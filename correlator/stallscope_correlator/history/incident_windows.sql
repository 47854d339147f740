-- The jobs, nodes and times whose raw rows outlive their retention. The margin is added later.
-- Any stored table may be named here. It holds at least the rows about the time that is being removed.
SELECT DISTINCT stalls.job, ledger.node, stalls.start_time, stalls.end_time
FROM stalls JOIN ledger ON ledger.job = stalls.job AND ledger.cluster IS NOT DISTINCT FROM stalls.cluster
    AND ledger.time > stalls.start_time - INTERVAL 1 MINUTE AND ledger.time <= stalls.end_time
WHERE stalls.cause NOT IN ('checkpoint', 'idle')
