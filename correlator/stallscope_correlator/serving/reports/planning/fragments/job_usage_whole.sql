-- Each attempt's GPU-hours and cost, for a range that has one part.
SELECT $since AS cut, * FROM job_usage($since, $until, $prices, $partition_factors, $qos_factors) WHERE $filter
