-- Each attempt's GPU-hours and cost by step, with the part of the range that holds the step.
SELECT cut, * EXCLUDE (cut, time)
    FROM job_usage_by($since, $until, $step, $prices, $partition_factors, $qos_factors) JOIN ($steps) USING (time)
    WHERE $filter
