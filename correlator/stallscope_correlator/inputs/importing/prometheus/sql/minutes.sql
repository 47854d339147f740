-- Each job's minutes, against its better ones of the same day.

CREATE OR REPLACE TEMP TABLE signals AS
WITH counted AS (
    FROM seats QUALIFY used OR NOT bool_or(used) OVER (PARTITION BY id)
),
gpus AS (
    SELECT
        id, t, min(began) AS began, coalesce(bool_or(on_demand), false) AS on_demand, sum(gpus)::INT AS gpus,
        count(DISTINCT host) AS nodes, avg(busy) AS busy, max(busy) AS most_busy, avg(power_w) AS power_w,
        [avg(tensor * clock), avg(sm * clock), avg(power), avg(busy) FILTER (gpu IS NOT NULL)] AS measures,
        avg(tensor) < 0.002 AND avg(dram) < 0.003 AND avg(busy) >= 0.8 AND NOT bool_or(under_load) AS spins,
        avg(sm) AS sm, min(sm_clock_mhz) AS clock_mhz, max(temperature_c) AS temperature_c,
        arg_min(temperature_c, sm_clock_mhz) AS slowest_c, max(hot) AS hot, max(braked) AS braked,
        min(power_limit_w) AS limit_w, min(pcie_width) AS pcie_width, max(damaged::INT) AS damaged, max(xid) AS xid,
        arg_min([reported_node, gpu, gpu_index::VARCHAR], (sm_clock_mhz, gpu)) AS slowest_gpu,
        arg_max([reported_node, gpu, gpu_index::VARCHAR], (damaged, -pcie_width, gpu)) AS faulty_gpu
    FROM counted
    GROUP BY id, t
),
-- What a node waits for is evidence only against a job that has the node to itself.
alone AS (
    SELECT host, t, min(id) AS id, min(reported_node) AS node FROM seats GROUP BY host, t HAVING min(id) = max(id)
),
nodes AS (
    SELECT
        id, t, max(COLUMNS('^(.*_pressure|resent|transmit_wait)$')), min(rdma_mbit) AS rdma_mbit,
        arg_max(node, (greatest(io_pressure, cpu_pressure, memory_pressure), node)) AS pressed_node
    FROM alone JOIN node_readings USING (host, t)
    GROUP BY id, t
),
-- The best measure of work that the job has for ten minutes.
chosen AS (
    SELECT id, list_position([
        count(*) FILTER (measures[1] >= 0.02 AND busy >= 0.1) >= 10,
        count(*) FILTER (measures[2] >= 0.02 AND busy >= 0.1) >= 10,
        count(*) FILTER (measures[3] >= 0.08 AND busy >= 0.1) >= 10, true
    ], true) AS measure
    FROM gpus
    GROUP BY id
)
SELECT * EXCLUDE (measures), measures[measure] AS work FROM gpus JOIN chosen USING (id) LEFT JOIN nodes USING (id, t);

CREATE OR REPLACE TEMP TABLE normals AS
WITH levels AS (
    SELECT id, quantile_cont(work, [0.6, 0.75, 0.9]) AS levels
    FROM signals
    WHERE work >= 0.02 AND busy >= 0.1 AND spins IS NOT TRUE
    GROUP BY id
    HAVING count(*) >= 10
)
SELECT
    id, any_value(levels[2]) AS level, any_value((levels[3] - levels[1]) / levels[2]) AS noise,
    median(COLUMNS('^(busy|power_w|clock_mhz|limit_w|pcie_width|.*_pressure|resent|transmit_wait|rdma_mbit)$'))
FROM signals JOIN levels USING (id)
WHERE work >= levels[1]
GROUP BY id;

CREATE OR REPLACE TEMP TABLE minutes AS
WITH weighed AS (
    SELECT
        signals.*, work / level AS progress,
        t < began + getvariable('grace_s') AND began >= getvariable('since') - getvariable('grace_s')
        AND max(signals.busy) OVER (PARTITION BY id ORDER BY t) < 0.1 AS starts,
        CASE
            WHEN starts THEN 'startup'
            WHEN most_busy < 0.02 THEN 'idle'
            WHEN spins THEN 'stopped'
            -- Less activity at the same power is another kind of work, or a counter that is stuck.
            WHEN signals.power_w > normals.power_w * (1 - (1 - progress) / 8)
                AND signals.clock_mhz > 0.9 * normals.clock_mhz THEN NULL
            WHEN progress <= 0.05 THEN 'stopped'
            WHEN 1 - progress >= greatest(0.1, 2 * noise) THEN 'slow'
        END AS pace
    FROM signals LEFT JOIN normals USING (id)
)
SELECT
    *, if(pace = 'slow', 1 - progress, 1) AS loss,
    -- Minutes between two scrapes do not end a spell.
    row_number() OVER (PARTITION BY id ORDER BY t) - row_number() OVER (PARTITION BY id, pace ORDER BY t) AS spell,
    -- A fault that stops a job may come in a minute in which it still worked.
    max(damaged) OVER just_before AS was_damaged, max(xid) OVER just_before AS last_xid,
    arg_max(faulty_gpu, damaged) OVER just_before AS damaged_gpu
FROM weighed
WINDOW just_before AS (PARTITION BY id ORDER BY t RANGE 120 PRECEDING);
