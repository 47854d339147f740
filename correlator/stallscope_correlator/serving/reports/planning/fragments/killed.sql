-- The attempts that the infrastructure ended, with the price of their GPUs.
SELECT *, gpu_price(gpu_model, $prices) AS price FROM killed_jobs($since, $until) WHERE $filter
