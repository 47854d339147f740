-- The GPU time of one attempt by state. An attempt that still runs has rows beyond its last sighting.
SELECT
    state, sum(gpu_ms) / 1000 AS seconds, sum(gpu_ms) FILTER (chronic) / 1000 AS chronic,
    list(DISTINCT node) FILTER (node IS NOT NULL) AS nodes
FROM usage(to_timestamp($since // 3600 * 3600), to_timestamp($until // 3600 * 3600 + 7200))
WHERE job = $job AND cluster IS NOT DISTINCT FROM $cluster AND attempt IS NOT DISTINCT FROM $attempt
GROUP BY state
ORDER BY seconds DESC, state
