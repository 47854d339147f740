-- The most that each fix would give back, beside the GPUs that jobs were queued for.
WITH with_data AS ($data_spans), killed AS ($killed)
FROM _fixes($since, $until, $clusters, with_data, killed)
