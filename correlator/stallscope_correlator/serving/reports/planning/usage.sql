-- Allocated = working + underused + idle + the job's other losses + infrastructure + unexplained + unmeasured.
WITH facts AS (
    $spent
    UNION ALL BY NAME
    FROM ($readings) JOIN ($cut_periods) USING (cut)
),
-- Summed by state first, which is quicker.
states AS (
    SELECT
        $by, state AS its_state, blame, sum(gpu_hours) AS hours, sum(cost) AS full_cost, sum(charged_cost) AS charged,
        max(rules_version) AS newest_rules, sum(gpu_hours) FILTER (cost IS NULL) AS unpriced,
        sum(COLUMNS('^(busy|watched_hours|kwh|metered_hours)$$'))
    FROM facts
    GROUP BY $by, state, blame
),
counts AS (SELECT $by, $attempts AS attempts FROM ($spent) GROUP BY $by)
SELECT
    $by,
    max(attempts) AS jobs,
    sum(hours) AS allocated_gpu_hours,
    sum(if(its_state = 'working', hours, 0)) FILTER (its_state <> 'unmeasured') AS working_gpu_hours,
    -- Rules before 5 did not measure it.
    sum(if(its_state = 'underused', hours, 0)) FILTER (its_state <> 'unmeasured' AND newest_rules >= 5) AS underused_gpu_hours,
    sum(if(its_state = 'idle', hours, 0)) FILTER (its_state <> 'unmeasured') AS idle_gpu_hours,
    sum(if(blame = 'job' AND its_state <> 'idle', hours, 0)) FILTER (its_state <> 'unmeasured') AS job_losses_gpu_hours,
    sum(if(blame = 'infrastructure', hours, 0)) FILTER (its_state <> 'unmeasured') AS infrastructure_gpu_hours,
    sum(if(blame = 'unexplained', hours, 0)) FILTER (its_state <> 'unmeasured') AS unexplained_gpu_hours,
    sum(if(its_state = 'unmeasured', hours, 0)) AS unmeasured_gpu_hours,
    sum(busy) / sum(watched_hours) AS utilisation_pct,
    sum(full_cost) AS cost,
    sum(if(blame = 'infrastructure', full_cost, 0 * full_cost)) AS infrastructure_cost,
    sum(charged) AS charged_cost,
    if(cardinality($prices) > 0, sum(unpriced), NULL) AS unpriced_gpu_hours,
    sum(kwh) * $pue AS energy_kwh,
    round(100 * sum(metered_hours) / allocated_gpu_hours, 1) AS energy_coverage_pct,
    100 * (1 - unmeasured_gpu_hours / allocated_gpu_hours) AS coverage_pct
FROM (FROM states UNION ALL BY NAME FROM counts)
GROUP BY $by
HAVING allocated_gpu_hours > 0
ORDER BY $period, allocated_gpu_hours DESC, $by
