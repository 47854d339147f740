-- Each job's GPUs in each second: their mean work, how they differ, and the worst of them.

CREATE OR REPLACE TEMP TABLE gpu_signals AS
WITH counted AS (
    SELECT
        hash(gpu) AS card, nvlinks_up,
        -- The counters come every 10 s and stand until the next.
        t AS since, least(lead(t) OVER (PARTITION BY card ORDER BY t), t + 35) AS until,
        (coalesce(pcie_replays, 0) + coalesce(nvlink_errors, 0)) * 1000 / nullif(interval_ms, 0) AS link_errors,
        (software_thermal_ms + hardware_thermal_ms) / nullif(interval_ms, 0) AS thermal_share,
        power_brake_ms / nullif(interval_ms, 0) AS brake_share
    FROM gpu_counters
),
standing AS (
    SELECT *, unnest(range(greatest(since, getvariable('start')), least(until, getvariable('until')))) AS t FROM counted
),
flagged AS (
    SELECT
        *,
        coalesce(((clock_reasons & '0x60'::INT) > 0)::INT, thermal_share) AS hot,
        coalesce(((clock_reasons & '0x80'::INT) > 0)::INT, brake_share) AS braked,
        ((clock_reasons & '0x08'::INT) > 0)::INT AS slowed,
        coalesce(lost, 0) * 4 + coalesce(sign(ecc_uncorrected), 0) * 2 + coalesce(ecc_corrected >= 100, false)::INT AS damage,
        coalesce(greatest(hot, braked, slowed), 0) > 0.3 AS held_back,
        -- A lane carries about 210 MiB/s in the first generation, and each generation doubles that.
        if(busy >= 0.3, pcie_width * 105 * 2 ** pcie_generation, NULL) AS pcie_capacity_mib
    FROM gpu_work
    JOIN (SELECT job, t, in_use FROM job_seconds) USING (job, t)
    LEFT JOIN standing USING (card, t)
    -- GPUs that the job leaves empty say nothing of those that it uses.
    WHERE t >= getvariable('start') AND measured AND (used OR lost = 1 OR in_use = 0)
)
SELECT
    job, t,
    count(*) AS gpus,
    avg(tensor_work) AS tensor_work,
    avg(sm_work) AS sm_work,
    avg(power_work) AS power_work,
    avg(busy) AS busy,
    avg(sm_active) AS sm_active,
    max(coalesce(activity_age_ms, 0)) / 1000 AS gpu_age_s,
    avg(coalesce(activity_age_ms, 0)) / 1000 AS mean_gpu_age_s,
    min(busy) AS least_busy,
    count(*) FILTER (busy < 0.1) AS idle_gpus,
    1 - min(sm_active) / nullif(max(sm_active), 0) AS activity_spread,
    1 - min(power_limit_w) / max(power_limit_w) AS limit_lag,
    coalesce(
        1 - min(sm_clock_mhz) FILTER (held_back) / avg(sm_clock_mhz) FILTER (NOT held_back),
        if(limit_lag > 0.05, 1 - arg_min(sm_clock_mhz, power_limit_w) / arg_max(sm_clock_mhz, power_limit_w), 0)
    ) AS clock_lag,
    1 - min(pcie_capacity_mib) / max(pcie_capacity_mib) AS pcie_lag,
    max(pcie_mib / pcie_capacity_mib) AS pcie_load,
    min(sm_clock_mhz) AS clock_mhz,
    min(clock_share) AS clock_share,
    max(temperature_c) AS temperature_c,
    max(hot) AS thermal_slowdown,
    max(braked) AS power_brake,
    max(slowed) AS hardware_slowdown,
    max(((clock_reasons & '0x04'::INT) > 0)::INT) AS power_capped,
    min(power_limit_w) AS power_limit_w,
    max(lost) AS gpu_lost,
    coalesce(max(ecc_uncorrected), 0) AS memory_errors,
    max(ecc_corrected) AS corrected_errors,
    min(pcie_width) AS pcie_width,
    min(pcie_generation) AS pcie_generation,
    min(nvlinks_up) AS nvlinks_up,
    max(link_errors) AS gpu_link_errors,
    max(nvlink_tx_mib_per_s) AS nvlink_mib,
    arg_max(place, (coalesce(greatest(hot, braked, slowed), 0), -coalesce(clock_share, 1), place)) AS slowest_gpu,
    arg_max(place, (
        damage, -coalesce(pcie_width * pcie_generation, 0), -coalesce(nvlinks_up, 0), coalesce(link_errors, 0), place
    )) AS faulty_gpu
FROM flagged
GROUP BY job, t;
