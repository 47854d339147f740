-- Corrected memory errors that recur. One burst is harmless.
--: tables = ["gpu"]
--: owner = "hardware"
--: healthy_minutes = 30
--: bad_minutes = 5
--: at_once = true
--: suspect.gpu = "ecc_corrected > 0"

SELECT
    t, 'gpu' AS part_kind, gpu AS part, node, NULL::VARCHAR AS device,
    CASE WHEN ecc_corrected > 0 THEN finding(
        'warning', 'a GPU of ' || node || ' keeps correcting memory errors',
        ['new errors in the latest reading: ' || ecc_corrected, 'since the driver loaded: ' || ecc_corrected_total]
    ) END AS finding
FROM gpu
WHERE ecc_corrected IS NOT NULL
