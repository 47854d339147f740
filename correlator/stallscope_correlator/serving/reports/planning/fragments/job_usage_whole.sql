SELECT $since AS cut, * FROM job_usage($since, $until, $prices, $partition_factors, $qos_factors) WHERE $filter
