-- The plotted measures of each node's CPUs and pressure.
SELECT
    time, resolution_s, node AS device, blamed,
    io_pressure_ms * 100 / nullif(interval_ms, 0) AS io_pressure,
    (cpu_user_ms + cpu_system_ms) * 100 / nullif(interval_ms * cpus, 0) AS cpu_busy,
    cpu_pressure_ms * 100 / nullif(interval_ms, 0) AS cpu_pressure,
    memory_pressure_ms * 100 / nullif(interval_ms, 0) AS memory_pressure
FROM {host} JOIN members USING (node)
