-- GPUs, ports and nodes that are worse than their peers by a stated size. A z-score cannot pass 3 below 11 peers.
CREATE OR REPLACE MACRO odd_nodes(since, until) AS TABLE
WITH models AS (
    SELECT node, gpu, max(model) AS model FROM gpu_info_over(since, until) GROUP BY ALL
),
node_models AS (SELECT node, mode(model) AS model FROM models GROUP BY node),
by_load AS (
    SELECT
        node, gpu, coalesce(10 * utilisation_pct, graphics_active_permille) >= 800 AS busy,
        round(coalesce(tensor_active_permille, sm_active_permille, 10 * utilisation_pct) / 250) AS activity,
        round(power_w / 100) AS heat, sum(samples) AS weight,
        avg(sm_clock_mhz) AS clock, avg(temperature_c) AS temperature, avg(power_limit_w) AS power_limit,
        avg(pcie_width) AS lanes, sum(ecc_corrected) AS corrected, sum(ecc_uncorrected) AS uncorrected
    FROM gpu_over(since, until)
    GROUP BY ALL
),
ports AS (
    SELECT node, device, avg(rate_mbit_per_s) AS rate, sum(link_errors) AS errors
    FROM rdma_port_over(since, until)
    GROUP BY ALL
),
-- Clocks compare at like activity, and temperatures at like power. An idle GPU lowers its clock and its link.
readings AS (
    SELECT node, gpu AS device, model, 'sm_clock_mhz' AS measure, activity::VARCHAR AS load,
        weighted_avg(clock, weight) AS value, sum(weight) AS weight
    FROM by_load JOIN models USING (node, gpu) WHERE busy GROUP BY ALL
    UNION ALL
    SELECT node, gpu, model, 'temperature_c', heat::VARCHAR, weighted_avg(temperature, weight), sum(weight)
    FROM by_load JOIN models USING (node, gpu) WHERE heat IS NOT NULL GROUP BY ALL
    UNION ALL
    SELECT
        node, gpu, model, unnest(['power_limit_w', 'pcie_width', 'ecc_corrected', 'ecc_uncorrected']), '',
        unnest(values), 1
    FROM (
        SELECT node, gpu, [
            weighted_avg(power_limit, weight), weighted_avg(if(busy, lanes, NULL), weight),
            sum(corrected), sum(uncorrected)
        ] AS values
        FROM by_load GROUP BY ALL
    ) JOIN models USING (node, gpu)
    UNION ALL
    SELECT node, device, model, unnest(['rate_mbit_per_s', 'link_errors']), device, unnest([rate, errors]), 1
    FROM ports JOIN node_models USING (node)
),
-- Which way is worse, and by how much it must be: a share of the usual value, and an amount.
sizes(measure, worse, share, amount) AS (
    VALUES ('sm_clock_mhz', -1, 0.1, 0), ('temperature_c', 1, 0, 10), ('power_limit_w', -1, 0.05, 0),
        ('pcie_width', -1, 0.1, 0), ('rate_mbit_per_s', -1, 0.1, 0),
        ('ecc_corrected', 1, 9, 100), ('ecc_uncorrected', 1, 0, 1), ('link_errors', 1, 9, 10)
),
compared AS (
    SELECT
        *, count(*) OVER alike AS peers,
        -- The better of two middle values, because half the peers may be slow.
        worse * quantile_disc(worse * value, 0.5) OVER alike AS usual
    FROM readings JOIN sizes USING (measure)
    WHERE value IS NOT NULL
    WINDOW alike AS (PARTITION BY model, measure, load)
),
at_usual_load AS (
    FROM compared WHERE peers >= 3
    QUALIFY row_number() OVER (PARTITION BY node, device, measure ORDER BY weight DESC, load) = 1
),
installed AS (
    SELECT
        node, device, what, value, count(*) OVER alike AS peers, mode(value) OVER alike AS usual,
        count(*) OVER (PARTITION BY model, what, device, value) AS same
    FROM versions JOIN node_models USING (node)
    WHERE regexp_matches(what, '^kernel$|^bios$|_driver$|_firmware$')
        AND start_time <= until::TIMESTAMPTZ AND (end_time IS NULL OR end_time > until::TIMESTAMPTZ)
    WINDOW alike AS (PARTITION BY model, what, device)
)
SELECT
    node, device, measure, round(value)::BIGINT::VARCHAR AS value, round(usual)::BIGINT::VARCHAR AS usual, peers,
    at_usual_load.value / nullif(at_usual_load.usual, 0) - 1 AS difference
FROM at_usual_load
WHERE worse * (at_usual_load.value - at_usual_load.usual) >= greatest(share * at_usual_load.usual, amount, 1e-9)
UNION ALL
SELECT node, device, what, value, usual, peers, NULL FROM installed
WHERE peers >= 3 AND value <> usual AND 2 * same < peers
