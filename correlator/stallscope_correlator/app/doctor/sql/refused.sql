-- The nodes whose batches are being refused.
SELECT node, reason FROM refused_nodes WHERE end_time IS NULL
