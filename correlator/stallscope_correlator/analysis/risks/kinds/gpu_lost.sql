-- The driver has lost a GPU, or it has vanished from the bus.
--: tables = ["gpu"]
--: owner = "hardware"
--: healthy_minutes = 5
--: at_once = true
--: suspect.gpu = "lost = 1"

SELECT
    t, 'gpu' AS part_kind, gpu AS part, node, NULL::VARCHAR AS device,
    CASE WHEN lost = 1 THEN
        finding('critical', 'a GPU of ' || node || ' is lost', ['it is missing, or its driver wants it reset'])
    END AS finding
FROM gpu
WHERE lost IS NOT NULL
