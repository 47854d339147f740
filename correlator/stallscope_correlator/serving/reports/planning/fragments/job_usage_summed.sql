SELECT * EXCLUDE (gpu_hours, cost, charged_cost), sum(COLUMNS('^(gpu_hours|cost|charged_cost)$$'))
    FROM ($job_usage_in_steps)
    GROUP BY ALL
