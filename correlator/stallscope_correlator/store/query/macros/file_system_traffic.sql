-- What all nodes together read from and wrote to each shared file system, by the minute or the hour.
CREATE OR REPLACE MACRO file_system_traffic(since, until, step, mount_gb_per_s := NULL) AS TABLE
WITH readings AS NOT MATERIALIZED (FROM mount_over(since, until, step)),
-- Roll-ups are by client and slot already, and grouping them again would be most of the cost.
slots AS (
    SELECT file_system, node, time AS slot, resolution_s AS slot_s, mount_point, read_kib + written_kib AS kib, interval_ms
    FROM readings WHERE resolution_s > 1
    UNION ALL
    SELECT
        file_system, node, _slot(time, 1) AS slot, 60, max(mount_point), sum(read_kib + written_kib)::DOUBLE, sum(interval_ms)::BIGINT
    FROM readings WHERE resolution_s = 1 GROUP BY file_system, node, slot
),
clients AS (SELECT *, kib * 1024e-9 / greatest(slot_s, interval_ms / 1000) AS rate FROM slots),
ratings AS (SELECT unnest(map_entries(mount_gb_per_s::MAP(VARCHAR, DOUBLE)), recursive := true))
SELECT
    slot AS time, file_system, sum(rate) AS gb_per_s, coalesce(max(own.value), max(place.value)) AS rated_gb_per_s,
    -- A node whose server changes has two rows. DuckDB computes a count(DISTINCT) even where it is not used.
    list_unique(list(if(rate IS NULL, NULL, node)))::BIGINT AS nodes, slot_s AS resolution_s
FROM clients LEFT JOIN ratings AS own ON own.key = file_system LEFT JOIN ratings AS place ON place.key = mount_point
GROUP BY file_system, slot, slot_s
