-- Allocated GPU time, with whose it was, on what model and at what price.
    WITH models AS (
        $models
    ),
    booked AS (
        SELECT
            period, cluster, job, attempt, used.node, team, owner, "partition", used.state, gpu_ms / 3.6e6 AS gpu_hours,
            coalesce(models.gpu_model, jobs.gpu_model) AS gpu_model,
            CASE
                WHEN used.state IN ('working', 'unmeasured') THEN NULL
                WHEN used.state IN ('storage', 'network', 'thermal', 'power', 'hardware') THEN 'infrastructure'
                WHEN used.state IN ('idle', 'startup', 'checkpoint', 'cpu', 'memory', 'imbalance') THEN 'job'
                ELSE 'unexplained'
            END AS blame
        FROM ($usage) AS used LEFT JOIN jobs USING (cluster, job, attempt)
        LEFT JOIN models ON host = short_name(used.node)
    ),
    -- The longest name whose words stand in the model's gives the price, so that A10 is not A100.
    prices AS (
        SELECT gpu_model AS priced, arg_max(price, (name <> '*', length(name), name)) AS price
        FROM (SELECT DISTINCT gpu_model FROM booked)
        JOIN (SELECT unnest($price_names::VARCHAR[]) AS name, unnest($prices::DOUBLE[]) AS price)
        ON name = '*' OR contains(
            regexp_replace(' ' || lower(gpu_model) || ' ', '[^a-z0-9]+', ' ', 'g'),
            regexp_replace(' ' || lower(name) || ' ', '[^a-z0-9]+', ' ', 'g')
        )
        GROUP BY gpu_model
    )
    SELECT booked.*, gpu_hours * price AS cost FROM booked LEFT JOIN prices ON priced IS NOT DISTINCT FROM gpu_model
