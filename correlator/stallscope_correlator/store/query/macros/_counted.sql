-- A scheduled job's unmeasured time is whatever is left of its grant, so none that was booked counts. A filter would make
-- DuckDB take the ledger for a fifth of its size, and join it the wrong way round.
CREATE OR REPLACE MACRO _counted(cluster, state, gpu_ms) AS if(cluster IS NOT NULL AND state = 'unmeasured', 0, gpu_ms)
