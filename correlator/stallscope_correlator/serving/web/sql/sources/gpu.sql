-- The plotted measures of GPUs.
SELECT
    time, resolution_s, hash(gpu) AS device, if($kind = 'gpu', gpu = $part, blamed) AS blamed,
    tensor_active_permille / 10 AS tensor_activity, utilisation_pct AS utilisation, sm_clock_mhz AS sm_clock,
    temperature_c AS gpu_temperature, power_w AS gpu_power
FROM {gpu} JOIN members USING (node)
WHERE is_whole OR gpu IN (SELECT gpu FROM held)
