-- The GPUs on which the chosen attempts were found.
CREATE OR REPLACE TEMP TABLE held AS
SELECT DISTINCT node, gpu
FROM stored.job_gpus AS its SEMI JOIN chosen
    ON its.job = chosen.job AND (its.cluster, its.attempt) IS NOT DISTINCT FROM (chosen.cluster, chosen.attempt)
