-- The usual seconds between a GPU's rows at a range's end: 1 from agents, the scrape interval from a followed Prometheus,
-- and 60 for imported history, which has only roll-ups.
CREATE OR REPLACE MACRO _sampling_period(since, until) AS TABLE
SELECT if(
    EXISTS (
        FROM _files_imported_gpus(_ms(since) // 1000, _ms(until) // 1000)
        WHERE start_time < until::TIMESTAMPTZ AND end_time > since::TIMESTAMPTZ
    ),
    60,
    (SELECT round(median(covered_ms / samples) / 1000) FROM gpu_over(until::TIMESTAMPTZ - INTERVAL 5 MINUTES, until, INTERVAL 1 MINUTE))
) AS period_s
