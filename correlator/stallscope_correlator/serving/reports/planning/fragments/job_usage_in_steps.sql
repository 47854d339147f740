SELECT cut, * EXCLUDE (cut, time)
    FROM job_usage_by($since, $until, $step, $prices, $partition_factors, $qos_factors) JOIN ($steps) USING (time)
    WHERE $filter
