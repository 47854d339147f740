-- Whose loss a ledger row is: `infrastructure`, `job` or `unexplained`. NULL for the states that are not losses.
CREATE OR REPLACE MACRO blame_for(state, chronic) AS CASE
    WHEN state IN ('working', 'underused', 'unmeasured') THEN NULL
    WHEN chronic OR state IN ('idle', 'startup', 'checkpoint', 'cpu', 'memory', 'imbalance') THEN 'job'
    WHEN state IN ('storage', 'network', 'thermal', 'power', 'hardware') THEN 'infrastructure'
    ELSE 'unexplained'
END
