-- The mean number of GPUs in each state during one minute.
--: tables = ["ledger"]
SELECT state, sum(gpu_ms) / 60000 AS gpus FROM ledger WHERE seconds(time) = $minute GROUP BY state
