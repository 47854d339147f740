-- New uncorrected memory errors. A total that does not grow is from an earlier fault, and is ignored.
--: tables = ["gpu"]
--: owner = "hardware"
--: healthy_minutes = 30
--: at_once = true
--: suspect.gpu = "ecc_uncorrected > 0"

SELECT
    t, 'gpu' AS part_kind, gpu AS part, node, NULL::VARCHAR AS device,
    CASE WHEN ecc_uncorrected > 0 THEN finding(
        'critical', 'a GPU of ' || node || ' has uncorrected memory errors',
        ['new errors: ' || ecc_uncorrected || ' (limit 0)', 'since the driver loaded: ' || ecc_uncorrected_total]
    ) END AS finding
FROM gpu
WHERE ecc_uncorrected IS NOT NULL
