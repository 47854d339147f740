-- The hardware's power brake (0x80). The software's power cap (0x4) is normal under load.
--: tables = ["gpu"]
--: owner = "facilities"
--: healthy_minutes = 5
--: at_once = true
--: suspect.gpu = "clock_reasons & 128 > 0"

SELECT
    t, 'gpu' AS part_kind, gpu AS part, node, NULL::VARCHAR AS device,
    CASE WHEN clock_reasons & 128 > 0 THEN finding(
        'critical', 'a GPU of ' || node || ' is under the power brake',
        [
            'clock reasons: 0x' || hex(clock_reasons) || ' (0x80 is the brake)',
            'SM clock: ' || sm_clock_mhz || ' MHz (highest ' || max_sm_clock_mhz || ' MHz)'
        ]
    ) END AS finding
FROM gpu
WHERE clock_reasons IS NOT NULL
