-- `_usage` in GPU-hours, with each attempt's owner, GPU model and cost.
CREATE OR REPLACE MACRO _job_usage(since, until, step, prices, partition_factors, qos_factors) AS TABLE
WITH attempts AS (
    SELECT
        cluster, job, attempt, name, owner, team, "partition", qos, gpu_model,
        if(contains(shown_as, '_'), split_part(shown_as, '_', 1), NULL) AS array_job
    FROM _jobs_in(since, until)
),
models AS (FROM _node_models()),
model_prices AS (
    SELECT gpu_model AS priced, gpu_price(gpu_model, prices) AS price
    FROM (SELECT gpu_model FROM models UNION SELECT gpu_model FROM attempts UNION SELECT NULL)
),
used AS (FROM query(_macro_call('_usage', _ms(since), _ms(until), step)))
SELECT
    bucket, cluster, job, attempt, node, name, coalesce(array_job, job) AS array_job, owner, team, "partition", qos,
    priced AS gpu_model, state, chronic, blame_for(state, chronic) AS blame, rules_version,
    gpu_ms / 3.6e6 AS gpu_hours, gpu_hours * price AS cost,
    if(blame = 'infrastructure', 0, 1) * cost * coalesce(partition_factors["partition"], 1)
    * coalesce(qos_factors[qos], 1) AS charged_cost
FROM used LEFT JOIN attempts USING (cluster, job, attempt) LEFT JOIN models ON host = short_name(node)
JOIN model_prices ON priced IS NOT DISTINCT FROM coalesce(models.gpu_model, attempts.gpu_model)
