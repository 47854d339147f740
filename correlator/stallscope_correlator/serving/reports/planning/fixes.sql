-- The most that each fix would give back, beside the GPUs that jobs were queued for.
FROM fixes($since, $until, $clusters)
