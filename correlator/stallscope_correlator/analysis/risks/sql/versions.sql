-- The `versions` that begin or end in the span. A value that was not read changes nothing.
--: tables = ["gpu_info", "pci_device", "platform", "versions"]
WITH read AS (
    SELECT t, node, 'gpu' AS what, pci_address AS device, gpu AS value, serial
    FROM gpu_info WHERE pci_address IS NOT NULL
    UNION ALL BY NAME
    SELECT DISTINCT t, node, 'gpu_driver' AS what, driver AS value FROM gpu_info
    UNION ALL BY NAME
    SELECT t, node, kind || '_firmware' AS what, pci_address AS device, firmware AS value FROM pci_device
    UNION ALL BY NAME
    SELECT t, node, kind AS what, pci_address AS device, serial AS value FROM pci_device WHERE kind <> 'gpu'
    UNION ALL BY NAME
    SELECT DISTINCT t, node, kind || '_driver' AS what, driver AS device, driver_version AS value
    FROM pci_device WHERE kind <> 'gpu'
    UNION ALL BY NAME
    SELECT t, node, unnest(['kernel', 'bios', 'board']) AS what, unnest([kernel, bios, serial]) AS value FROM platform
),
held AS (
    SELECT epoch_ms(start_time) // 1000 AS t, node, what, device, value, serial FROM versions
),
news AS MATERIALIZED (
    SELECT read.*, held.t AS held_t, held.value AS held_value
    FROM read LEFT JOIN held
        ON read.node = held.node AND read.what = held.what AND read.device IS NOT DISTINCT FROM held.device
    WHERE read.value IS NOT NULL AND read.t > coalesce(held.t, 0)
),
-- Nearly everything is as it was, and need not be sorted.
unsettled AS (SELECT DISTINCT node FROM news WHERE value IS DISTINCT FROM held_value),
moments AS (
    SELECT t, node, what, device, max(value) AS value, max(serial) AS serial
    FROM (
        SELECT t, node, what, device, value, serial FROM news SEMI JOIN unsettled USING (node)
        UNION ALL
        FROM held SEMI JOIN unsettled USING (node)
    )
    GROUP BY ALL
),
beginnings AS (
    FROM moments QUALIFY value IS DISTINCT FROM lag(value) OVER (PARTITION BY node, what, device ORDER BY t)
)
SELECT * EXCLUDE (t), t AS start_time, lead(t) OVER (PARTITION BY node, what, device ORDER BY t) AS end_time
FROM beginnings
