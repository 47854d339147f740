-- Each attempt's GPU-hours and cost, added up for each part of the range.
SELECT * EXCLUDE (gpu_hours, cost, charged_cost), sum(COLUMNS('^(gpu_hours|cost|charged_cost)$$'))
    FROM ($job_usage_in_steps)
    GROUP BY ALL
