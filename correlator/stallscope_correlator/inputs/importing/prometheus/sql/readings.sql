-- What each imported GPU did in each minute of one day. `t` is the minute's start.

CREATE OR REPLACE TEMP MACRO day_of(rows) AS TABLE
SELECT epoch(time)::BIGINT AS t, short_name(node) AS host, * EXCLUDE (time)
FROM query_table(rows)
WHERE t >= getvariable('since') AND t < getvariable('until');

CREATE OR REPLACE TEMP TABLE readings AS
WITH imported AS (
    SELECT gpu, t, min(job) AS label, count(job) > 1 AS is_shared, max(xid) AS xid
    FROM (
        SELECT gpu, job, xid, unnest(range(
            greatest(epoch(start_time)::BIGINT, getvariable('since')),
            least(epoch(end_time)::BIGINT, getvariable('until'), agents.since), 60
        )) AS t
        FROM day_imported_gpus LEFT JOIN agents ON host = short_name(node)
    )
    GROUP BY gpu, t
),
read AS (
    SELECT
        t, node, host, gpu, gpu_index, label, xid, power_w, power_limit_w, sm_clock_mhz, temperature_c, pcie_width,
        dram_active_permille / 1000 AS dram,
        -- A GPU that draws half its power is not idle: an activity counter that reads 0 then is stuck.
        coalesce(power_w > coalesce(default_power_limit_w, power_limit_w, 600) / 2, false) AS under_load,
        greatest(graphics_active_permille / 1000, utilisation_pct / 100) AS activity,
        -- A card's counters say nothing about one of several jobs or MIG instances.
        if(is_shared OR mig_enabled > 0 OR (under_load AND activity = 0), NULL, activity) AS busy,
        if(under_load AND sm_active_permille = 0, NULL, sm_active_permille / 1000) AS sm,
        if(under_load AND tensor_active_permille = 0, NULL, tensor_active_permille / 1000) AS tensor,
        coalesce((software_thermal_ms + coalesce(hardware_thermal_ms, 0)) / 60000, sign(clock_reasons & 96)) AS hot,
        coalesce(power_brake_ms / 60000, sign(clock_reasons & 128)) AS braked,
        greatest(ecc_uncorrected_total, remapped_uncorrectable_rows) AS memory_errors
    FROM imported JOIN day_of(day_gpu_minutes) USING (gpu, t)
    LEFT JOIN (SELECT * EXCLUDE (node, host) FROM day_of(day_gpu_counters_minutes)) USING (gpu, t)
),
cards AS (
    SELECT gpu, max(sm_clock_mhz) AS top_mhz, coalesce(max(power_limit_w), max(power_w)) AS top_w FROM read GROUP BY gpu
)
SELECT
    read.* EXCLUDE (activity, memory_errors),
    coalesce(sm_clock_mhz / top_mhz, 1) AS clock,
    -- With a context open and nothing to run, an H200 draws 17 % of its limit.
    if(power_w < 0.17 * top_w, 0, power_w / nullif(top_w, 0) - 0.17) AS power,
    xid IS NOT NULL OR coalesce(memory_errors > lag(memory_errors) OVER (PARTITION BY gpu ORDER BY t), false) AS damaged
FROM read JOIN cards USING (gpu);

CREATE OR REPLACE TEMP TABLE node_readings AS
WITH ports AS (
    SELECT
        host, t, max(transmit_wait_ticks / nullif(tx_kib, 0)) FILTER (tx_kib > 60 * 1024) AS transmit_wait,
        min(rate_mbit_per_s) FILTER (tx_kib > 60 * 1024) AS rdma_mbit
    FROM day_of(day_rdma_port_minutes)
    GROUP BY host, t
),
links AS (
    SELECT host, t, if(retransmits >= 600, retransmits, 0 * retransmits) / nullif(segments_out, 0) AS resent
    FROM day_of(day_tcp_minutes)
),
hosts AS (
    SELECT
        host, t, io_pressure_ms / 60000 AS io_pressure, cpu_pressure_ms / 60000 AS cpu_pressure,
        memory_pressure_ms / 60000 AS memory_pressure
    FROM day_of(day_host_minutes)
)
FROM hosts FULL JOIN links USING (host, t) FULL JOIN ports USING (host, t);
