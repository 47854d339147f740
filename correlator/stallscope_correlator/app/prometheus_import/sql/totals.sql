-- The GPU-hours and the stalls that imports have booked in a span. Only theirs were settled before 1970.
SELECT
    (
        SELECT coalesce(sum(gpu_ms), 0) / 3.6e6 FROM _files_ledger_days($since, $until)
        WHERE settled < 0 AND epoch(time) BETWEEN $since AND $until
    ),
    (SELECT count(*) FROM stored.stalls WHERE settled < 0 AND epoch(start_time) BETWEEN $since AND $until)
