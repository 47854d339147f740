-- Who held each GPU in each second, for how many of its 1,000 ms, and what it did. A card's counters say nothing about
-- one of several jobs or MIG slices.

WITH stands AS (
    -- A look stands until the next, for a few seconds at most. So no second waits for later ones, and a GPU that two
    -- nodes report in one second counts once.
    SELECT crowd, t AS looked, unnest(range(
        greatest(t, getvariable('read_from')), least(next_t, t + 1 + getvariable('longest_gap_s'), getvariable('until'))
    )) AS t
    FROM looks
),
readings AS (
    -- A second comes twice when the correlator's clock is set back.
    SELECT DISTINCT ON (card, t)
        t, hash(gpu) AS card, gpu_index, lost, utilisation_pct, graphics_active_permille, tensor_active_permille,
        sm_clock_mhz, clock_reasons, temperature_c, power_limit_w, default_power_limit_w, ecc_corrected, ecc_uncorrected,
        pcie_width, pcie_generation, nvlink_tx_mib_per_s, activity_age_ms,
        greatest(pcie_rx_mib_per_s, pcie_tx_mib_per_s) AS pcie_mib,
        power_w / coalesce(default_power_limit_w, power_limit_w) AS power_share,
        -- A GPU that draws half its power is not idle: an activity counter that reads 0 then is stuck.
        coalesce(power_share > 0.5, false) AS under_load,
        sm_clock_mhz / coalesce(max_sm_clock_mhz, 2000) AS clock_share,
        under_load AND coalesce(sm_active_permille, tensor_active_permille) = 0 AS stuck,
        if(stuck, NULL, sm_active_permille / 1000) AS sm_active
    FROM gpu
    WHERE mig_enabled IS DISTINCT FROM 1
)
SELECT
    t, node, gpu, job, card, holding, share_ms, used, t > looked AS assumed,
    'GPU ' || coalesce(gpu_index::VARCHAR, gpu) || ' on ' || node AS place,
    sm_clock_mhz, clock_share, clock_reasons, temperature_c, power_limit_w, default_power_limit_w, activity_age_ms,
    lost, ecc_corrected, ecc_uncorrected, pcie_width, pcie_generation, pcie_mib, nvlink_tx_mib_per_s,
    if(lost = 1, 0, readings.sm_active) AS sm_active,
    if(lost = 1, 0, if(stuck, NULL, tensor_active_permille / 1000 * coalesce(clock_share, 1))) AS tensor_work,
    if(lost = 1, 0, readings.sm_active * coalesce(clock_share, 1)) AS sm_work,
    -- With a context open and nothing to run, an H200 draws 17 % of its limit.
    if(lost = 1, 0, if(power_share < 0.17, 0, power_share - 0.17)) AS power_work,
    if(lost = 1, 0, coalesce(
        if(under_load AND graphics_active_permille = 0, NULL, graphics_active_permille / 1000),
        if(under_load AND utilisation_pct = 0, NULL, utilisation_pct / 100)
    )) AS busy,
    share_ms = 1000 AND coalesce(tensor_work, sm_work, power_work, busy) IS NOT NULL AS measured
FROM stands JOIN tenancies USING (crowd) LEFT JOIN readings USING (card, t)
