-- Ranks by idle and underused GPU time. The relation has the rows of `job_usage`, and a column `who` to group them by.
CREATE OR REPLACE MACRO rank_waste(relation) AS TABLE
WITH states AS (
    SELECT
        who, state, blame, state IN ('idle', 'underused') AS is_waste, sum(gpu_hours) AS hours, max(rules_version) AS newest_rules,
        if(count(cost) = count(*), sum(cost), NULL) AS state_cost
    FROM query_table(relation)
    GROUP BY who, state, blame
),
sums AS (
    SELECT
        who, sum(hours) AS allocated_gpu_hours, sum(hours) FILTER (state <> 'unmeasured') AS measured,
        sum(if(state = 'idle', hours, 0)) AS idle_gpu_hours,
        sum(if(state = 'underused', hours, 0)) FILTER (newest_rules >= 5) AS underused_gpu_hours,
        sum(hours) FILTER (is_waste) AS wasted_gpu_hours,
        if(bool_and(state_cost IS NOT NULL) FILTER (is_waste), sum(state_cost) FILTER (is_waste), NULL) AS wasted_cost,
        sum(if(blame = 'job' AND NOT is_waste, hours, 0)) AS job_losses_gpu_hours,
        arg_max(state, (hours, state)) FILTER (is_waste OR blame = 'job') AS leading_cause
    FROM states
    GROUP BY who
    HAVING leading_cause IS NOT NULL
),
worst AS (
    SELECT who, arg_max(job, (hours, job), 3) AS worst_jobs
    FROM (
        SELECT who, job, sum(gpu_hours) AS hours FROM query_table(relation) WHERE state IN ('idle', 'underused')
        GROUP BY who, cluster, job
    )
    GROUP BY who
)
SELECT
    -- By cost where all waste has a price, since hours on different models are not worth the same.
    rank() OVER (ORDER BY if(all_priced, wasted_cost, wasted_gpu_hours) DESC NULLS LAST) AS rank, sums.who,
    allocated_gpu_hours, idle_gpu_hours, underused_gpu_hours, coalesce(wasted_gpu_hours, 0) AS wasted_gpu_hours,
    100 * coalesce(wasted_gpu_hours, 0) / measured AS wasted_pct, wasted_cost, job_losses_gpu_hours, leading_cause,
    worst_jobs, 100 * measured / allocated_gpu_hours AS coverage_pct
FROM sums LEFT JOIN worst ON sums.who IS NOT DISTINCT FROM worst.who,
    (SELECT count(wasted_cost) = count(wasted_gpu_hours) AS all_priced FROM sums)
ORDER BY rank, sums.who
