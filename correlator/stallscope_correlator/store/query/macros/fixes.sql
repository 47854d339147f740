-- The most that each fix would give back, in GPU-hours and as GPUs, beside the GPUs that jobs were queued for.
CREATE OR REPLACE MACRO fixes(since, until, only_clusters := NULL) AS TABLE
WITH with_data AS (FROM data_spans(since, until)), killed AS (FROM killed_jobs(since, until))
FROM _fixes(since, until, only_clusters, with_data, killed)
