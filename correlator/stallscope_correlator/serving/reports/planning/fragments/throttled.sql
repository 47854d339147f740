-- The time for which each rack's GPUs were slowed down.
    SELECT
        greatest(time, $since) AS time, rack, sum(power_cap_ms) / 3.6e6 AS capped, sum(power_brake_ms) / 3.6e6 AS braked,
        sum(greatest(software_thermal_ms, hardware_thermal_ms)) / 3.6e6 AS too_hot
    FROM gpu_counters_over($since, $until, $counters_resolution)
    LEFT JOIN (SELECT short_name(node) AS host, min(part) AS rack FROM ($wiring) WHERE kind = 'rack' GROUP BY host)
        ON host = short_name(node)
    GROUP BY ALL
