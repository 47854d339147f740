-- A fault begins when a node that was in service leaves it, outside planned maintenance.
WITH listed AS (
    $nodes
),
-- An imported list of nodes says nothing about their health.
nodes AS (
    FROM listed
    WHERE cluster IN (SELECT cluster FROM clusters UNION SELECT cluster FROM listed WHERE state <> 'available')
),
runs AS (
    SELECT *, sum(begins::INT) OVER (PARTITION BY cluster, node ORDER BY start_time) AS run
    FROM (
        SELECT
            *, start_time IS DISTINCT FROM lag(end_time) OVER (PARTITION BY cluster, node ORDER BY start_time) AS begins
        FROM nodes
        WHERE state <> 'available'
    )
),
outages AS (
    SELECT
        cluster, node, arg_min(gpu_model, start_time) AS gpu_model, arg_min(reason, start_time) AS reason,
        min(start_time) AS start_time, arg_max_null(end_time, start_time) AS end_time, max(known_until) AS known_until
    FROM runs
    GROUP BY cluster, node, run
),
maintenance AS (SELECT cluster, unnest(nodes) AS node, start_time, end_time FROM reservations WHERE maintenance),
faults AS (
    SELECT outages.*, start_time > first_seen AS seen_to_begin
    FROM outages
    JOIN (SELECT cluster, node, min(start_time) AS first_seen FROM nodes GROUP BY ALL) USING (cluster, node)
    ANTI JOIN maintenance ON (maintenance.cluster, maintenance.node) = (outages.cluster, outages.node)
        AND outages.start_time >= maintenance.start_time
        AND outages.start_time < coalesce(maintenance.end_time, 'infinity')
),
-- Records that were brought in from elsewhere may overlap, and a node is only there, or down, once.
intervals AS (
    SELECT cluster, node, gpu_model, reason, is_down, known_until, greatest(start_time, max(known_until) OVER (
        PARTITION BY cluster, node, is_down ORDER BY start_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )) AS since
    FROM (
        SELECT cluster, node, gpu_model, NULL AS reason, start_time, known_until, false AS is_down FROM nodes
        UNION ALL
        SELECT cluster, node, gpu_model, reason, start_time, known_until, true FROM faults
    )
),
killed AS (
    SELECT
        lost.* EXCLUDE (node, gpu_model), coalesce(faults.node, lost.node) AS node, faults.reason,
        coalesce(faults.gpu_model, lost.gpu_model) AS gpu_model
    FROM ($killed) AS lost LEFT JOIN ($killed_nodes) AS held USING (cluster, job, attempt)
    LEFT JOIN faults ON (faults.cluster, faults.node) = (lost.cluster, held.node)
        AND lost.end_time BETWEEN faults.start_time - INTERVAL 35 MINUTE AND known_until + INTERVAL 35 MINUTE
    QUALIFY row_number() OVER (PARTITION BY lost.cluster, job, attempt ORDER BY faults.start_time, faults.node) = 1
),
periods AS ($periods),
facts AS (
    SELECT
        period, cluster, node, gpu_model, reason,
        greatest(since, period) AS seen_from, least(known_until, period_end) AS seen_until,
        (epoch(seen_until) - epoch(seen_from)) / 86400 AS days, is_down
    FROM intervals JOIN periods ON since < period_end AND known_until > period
    WHERE days > 0
    UNION ALL BY NAME
    SELECT
        period, cluster, node, gpu_model, reason,
        (cluster, node) AS faulty, epoch(end_time) - epoch(start_time) AS repair_s
    FROM faults JOIN periods ON start_time >= period AND start_time < period_end
    WHERE seen_to_begin
    UNION ALL BY NAME
    SELECT
        period, cluster, node, gpu_model, reason, gpu_hours AS killed_gpu_hours, lost_at_least_gpu_hours,
        lost_at_most_gpu_hours, price
    FROM killed JOIN periods ON end_time > period AND end_time <= period_end
),
groups AS (
    SELECT
        $by,
        -- Every reason is set against all the time of the nodes.
        sum(sum(days) FILTER (NOT is_down)) OVER fleet AS node_days,
        if(node_days IS NULL, NULL, count(faulty)) AS faults,
        1000 * faults / node_days AS faults_per_1000_node_days,
        if(node_days IS NULL, NULL, count(DISTINCT faulty)) AS nodes_hit,
        if(node_days IS NULL, NULL, coalesce(sum(days) FILTER (is_down), 0)) AS down_node_days,
        100 * down_node_days / node_days AS down_pct,
        median(repair_s) AS median_repair_s,
        max(repair_s) AS longest_repair_s,
        faults - count(repair_s) AS still_down,
        count(killed_gpu_hours) AS jobs_killed,
        coalesce(sum(killed_gpu_hours), 0) AS killed_gpu_hours,
        coalesce(sum(COLUMNS('^lost_at_(least|most)_gpu_hours$$')), 0),
        if(count(price) = jobs_killed, sum(price * facts.lost_at_least_gpu_hours), NULL) AS lost_at_least_cost,
        if(count(price) = jobs_killed, sum(price * facts.lost_at_most_gpu_hours), NULL) AS lost_at_most_cost,
        100 * coalesce(epoch(max(max(seen_until)) OVER fleet) - epoch(min(min(seen_from)) OVER fleet), 0)
        / (epoch(max(period_end)) - epoch(min(period))) AS coverage_pct
    FROM facts JOIN periods USING (period)
    GROUP BY $by
    WINDOW fleet AS (PARTITION BY $fleet)
)
FROM groups
WHERE (node_days > 0 AND NOT $by_reason) OR faults > 0 OR down_node_days > 0 OR jobs_killed > 0
ORDER BY $period, faults DESC, down_node_days DESC, $by
