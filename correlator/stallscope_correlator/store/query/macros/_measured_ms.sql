-- A ledger row's GPU time, or 0 for a scheduled job's `unmeasured` row: that time is computed from its grant instead.
-- With a filter, DuckDB would estimate the ledger at a fifth of its size and choose a slow join order.
CREATE OR REPLACE MACRO _measured_ms(cluster, state, gpu_ms) AS if(cluster IS NOT NULL AND state = 'unmeasured', 0, gpu_ms)
