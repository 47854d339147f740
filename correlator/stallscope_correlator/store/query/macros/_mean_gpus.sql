-- GPU time as a mean number of GPUs, over the part of a range that the ledger has reached.
CREATE OR REPLACE MACRO _mean_gpus(gpu_ms, since, until) AS
gpu_ms / nullif(least(_ms(until), _ms(now()), _mark('accounts_end') * 1000) - _ms(since), 0)
