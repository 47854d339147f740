-- Installed = unavailable + reserved + fragmented + no demand + allocated + uncounted, on the nodes whose GPUs are known.
SELECT
    $by,
    sum(installed_ms) / 3.6e6 AS installed_gpu_hours,
    sum(unavailable_ms) / 3.6e6 AS unavailable_gpu_hours,
    sum(reserved_ms) / 3.6e6 AS reserved_gpu_hours,
    sum(fragmented_ms) / 3.6e6 AS fragmented_gpu_hours,
    sum(no_demand_ms) / 3.6e6 AS no_demand_gpu_hours,
    sum(allocated_ms) / 3.6e6 AS allocated_gpu_hours,
    sum(uncounted_ms) / 3.6e6 AS uncounted_gpu_hours,
    100 * sum(allocated_ms) FILTER (installed_ms IS NOT NULL) / nullif(sum(installed_ms), 0) AS allocated_pct,
    -- What was allocated elsewhere, or on nodes that were not named, may have been on any of these.
    100 - coalesce(
        100 * sum(sum(allocated_ms) FILTER (installed_ms IS NULL)) OVER meanwhile
        / sum(sum(allocated_ms)) OVER meanwhile,
        0
    ) AS coverage_pct
FROM ($capacity) JOIN ($cut_periods) USING (cut)
GROUP BY $by
HAVING sum(coalesce(installed_ms, allocated_ms)) > 0
WINDOW meanwhile AS (PARTITION BY $period)
ORDER BY $period, installed_gpu_hours DESC, $by
