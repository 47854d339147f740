-- Follows each node from one change to the next, and says what its GPUs were doing in between.
CREATE OR REPLACE MACRO _capacity(lo, hi, step) AS TABLE
WITH spans AS (
    FROM _node_spans(lo, hi)
),
-- Agents do not know their cluster.
node_clusters AS (
    SELECT node, min(cluster) AS node_cluster FROM spans GROUP BY node
),
placed AS (
    SELECT spans.* REPLACE (coalesce(cluster, node_cluster) AS cluster) FROM spans LEFT JOIN node_clusters USING (node)
),
models AS (
    SELECT cluster, node, arg_max(gpu_model, (fact = 'listed', end_ms, gpu_model)) AS gpu_model
    FROM placed WHERE gpu_model IS NOT NULL GROUP BY ALL
),
-- Both kinds of interval below cover the whole range for each node. A node's changes add up to zero, so the running
-- sums need no partitions, which are slow.
changes AS (
    SELECT hash(cluster, node) AS key, fact, unnest([start_ms, end_ms]) AS ms, unnest([amount, -amount]) AS amount FROM placed
),
keys AS (SELECT DISTINCT cluster, node, hash(cluster, node) AS key FROM placed),
ends AS (SELECT key, NULL AS fact, unnest([lo, hi]) AS ms, 0 AS amount FROM keys),
statuses AS (
    SELECT
        key, ms AS from_ms, lead(ms) OVER so_far AS to_ms,
        sum(if(fact = 'listed', amount, 0)) OVER so_far AS listed,
        sum(if(fact = 'reported', amount, 0)) OVER so_far AS reported,
        sum(if(fact = 'out', amount, 0)) OVER so_far > 0 AS is_out,
        sum(if(fact = 'reserved', amount, 0)) OVER so_far > 0 AS is_reserved,
        sum(if(fact = 'uncounted', amount, 0)) OVER so_far > 0 AS is_uncounted
    FROM (FROM changes WHERE fact <> 'held' UNION ALL FROM ends)
    WINDOW so_far AS (ORDER BY key, ms ROWS UNBOUNDED PRECEDING)
    QUALIFY from_ms < to_ms
),
allocations AS (
    SELECT key, ms AS from_ms, lead(ms) OVER so_far AS to_ms, (sum(amount) OVER so_far)::DOUBLE AS held
    FROM (FROM changes WHERE fact = 'held' UNION ALL FROM ends)
    WINDOW so_far AS (ORDER BY key, ms ROWS UNBOUNDED PRECEDING)
    QUALIFY from_ms < to_ms
),
intervals AS (
    SELECT
        cluster, node, greatest(allocations.from_ms, status.from_ms) AS start_ms, least(allocations.to_ms, status.to_ms) AS end_ms,
        is_out, is_reserved, installed > 0 AS known, held AS taken,
        if(is_uncounted, greatest(installed - held, 0), 0) AS maybe_taken, greatest(installed - held, 0) - maybe_taken AS free
    FROM allocations
    JOIN (SELECT *, if(listed > 0, listed, reported)::DOUBLE AS installed FROM statuses JOIN keys USING (key)) AS status USING (key)
    WHERE start_ms < end_ms AND installed + held > 0
),
waits AS (
    FROM _waits(lo, hi)
),
steps AS (
    SELECT *, end_ms - start_ms AS ms, free > 0 AND NOT (is_out OR is_reserved) AS is_open FROM _split_by_step(intervals, step)
),
-- Only GPUs that could be given out need these joins, which are slow.
with_waits AS (
    SELECT *, 0 AS waiting_ms FROM steps WHERE NOT is_open
    UNION ALL
    SELECT
        part.*,
        coalesce(late.before_ms + least(end_ms, late.to_ms) - late.from_ms, 0)
        - coalesce(early.before_ms + least(start_ms, early.to_ms) - early.from_ms, 0)
    FROM (FROM steps WHERE is_open) AS part
    ASOF LEFT JOIN waits AS early ON early.cluster = part.cluster AND start_ms >= early.from_ms
    ASOF LEFT JOIN waits AS late ON late.cluster = part.cluster AND end_ms >= late.from_ms
),
scheduled AS (
    SELECT
        bucket, cluster, node, known, sum(taken * ms)::BIGINT AS granted, sum(maybe_taken * ms)::BIGINT AS uncounted,
        sum(if(is_out, free * ms, 0))::BIGINT AS unusable,
        sum(if(is_reserved AND NOT is_out, free * ms, 0))::BIGINT AS in_reservation,
        sum(if(is_reserved OR is_out, 0, free * waiting_ms))::BIGINT AS wanted,
        sum(if(is_reserved OR is_out, 0, free * (ms - waiting_ms)))::BIGINT AS unwanted
    FROM with_waits
    GROUP BY ALL
),
-- Processes without a grant take uncounted time, and then free time: first that with no demand, last that of
-- unavailable nodes.
unscheduled AS (
    SELECT
        bucket, node_cluster AS cluster, short_name(used.node) AS node, sum(gpu_ms)::BIGINT AS unscheduled_ms
    FROM _entries(lo, hi, step) AS used LEFT JOIN node_clusters ON node_clusters.node = short_name(used.node)
    WHERE used.cluster IS NULL
    GROUP BY ALL
),
together AS (
    SELECT
        bucket, cluster, node, known, coalesce(sum(COLUMNS('^(granted|uncounted|unusable|in_reservation|wanted|unwanted|unscheduled_ms)$')), 0)::BIGINT
    FROM (
        FROM scheduled
        UNION ALL BY NAME
        SELECT *, EXISTS (
            FROM scheduled AS its
            WHERE known AND its.bucket = unscheduled.bucket
                AND its.cluster IS NOT DISTINCT FROM unscheduled.cluster AND its.node IS NOT DISTINCT FROM unscheduled.node
        ) AS known
        FROM unscheduled
    )
    GROUP BY ALL
),
split AS (
    SELECT
        bucket, cluster, node, granted + unscheduled_ms AS allocated_ms,
        greatest(uncounted - unscheduled_ms, 0) AS maybe_allocated_ms, greatest(unscheduled_ms - uncounted, 0) AS from_free_ms,
        if(known, greatest(unwanted - from_free_ms, 0), NULL) AS no_demand_ms,
        greatest(unwanted + wanted - from_free_ms, 0) - no_demand_ms AS fragmented_ms,
        greatest(unwanted + wanted + in_reservation - from_free_ms, 0) - no_demand_ms - fragmented_ms AS reserved_ms,
        no_demand_ms + fragmented_ms + reserved_ms AS unallocated_ms,
        greatest(unwanted + wanted + in_reservation + unusable - from_free_ms, 0) - unallocated_ms AS unavailable_ms
    FROM together
)
SELECT
    bucket, split.cluster, split.node, gpu_model, unavailable_ms + unallocated_ms + allocated_ms + maybe_allocated_ms AS installed_ms,
    unavailable_ms, unallocated_ms, allocated_ms, reserved_ms, fragmented_ms, no_demand_ms,
    if(installed_ms IS NULL, NULL, maybe_allocated_ms) AS uncounted_ms
FROM split LEFT JOIN models ON models.cluster IS NOT DISTINCT FROM split.cluster AND models.node = split.node
