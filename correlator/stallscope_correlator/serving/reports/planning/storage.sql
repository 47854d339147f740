-- What all nodes together read from and wrote to each shared file system.
WITH clients AS (
    SELECT
        file_system, node, $slot AS slot, greatest(60, max(resolution_s)) AS slot_s, max(mount_point) AS mount_point,
        sum(read_kib + written_kib) * 1024 / 1e9 / greatest(slot_s, sum(interval_ms) / 1000) AS rate
    FROM mount_over($since, $until, $resolution)
    GROUP BY file_system, node, slot
),
ratings AS (SELECT unnest($rated::VARCHAR[]) AS name, unnest($ratings::DOUBLE[]) AS rating),
traffic AS (
    SELECT
        file_system, slot, slot_s, sum(rate) AS rate, count(rate) AS counted,
        coalesce(max(own.rating), max(place.rating)) AS rating
    FROM clients
    LEFT JOIN ratings AS own ON own.name = file_system
    LEFT JOIN ratings AS place ON place.name = mount_point
    GROUP BY file_system, slot, slot_s
)
$loads
