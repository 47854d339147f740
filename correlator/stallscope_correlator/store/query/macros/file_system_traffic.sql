-- What all nodes together read from and wrote to each shared file system, by the minute or the hour.
CREATE OR REPLACE MACRO file_system_traffic(since, until, step, mount_gb_per_s := NULL) AS TABLE
WITH clients AS (
    SELECT
        file_system, node, _slot(time, resolution_s) AS slot, greatest(60, max(resolution_s)) AS slot_s,
        max(mount_point) AS mount_point,
        sum(read_kib + written_kib) * 1024 / 1e9 / greatest(slot_s, sum(interval_ms) / 1000) AS rate
    FROM mount_over(since, until, step)
    GROUP BY file_system, node, slot
),
ratings AS (SELECT unnest(map_entries(mount_gb_per_s::MAP(VARCHAR, DOUBLE)), recursive := true))
SELECT
    slot AS time, file_system, sum(rate) AS gb_per_s, coalesce(max(own.value), max(place.value)) AS rated_gb_per_s,
    count(rate) AS nodes, slot_s AS resolution_s
FROM clients LEFT JOIN ratings AS own ON own.key = file_system LEFT JOIN ratings AS place ON place.key = mount_point
GROUP BY file_system, slot, slot_s
