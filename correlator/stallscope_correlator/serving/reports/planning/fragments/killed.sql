SELECT *, gpu_price(gpu_model, $prices) AS price FROM killed_jobs($since, $until) WHERE $filter
