-- A bad row of memory is still in use. Rows that were replaced long ago are ignored.
--: tables = ["gpu"]
--: owner = "hardware"
--: healthy_minutes = 2
--: at_once = true
--: suspect.gpu = "remap_failed = 1 OR remap_pending = 1"

SELECT
    t, 'gpu' AS part_kind, gpu AS part, node, NULL::VARCHAR AS device,
    CASE WHEN remap_failed = 1 OR remap_pending = 1 THEN finding(
        if(remap_failed = 1, 'critical', 'warning'),
        'a GPU of ' || node || if(remap_failed = 1, ' failed to', ' needs a reset to') || ' replace a row of memory',
        [
            'rows replaced after uncorrected errors: ' || remapped_uncorrectable_rows,
            'rows replaced after corrected errors: ' || remapped_correctable_rows
        ]
    ) END AS finding
FROM gpu
WHERE remap_failed = 1 OR remap_pending IS NOT NULL
