-- `_entries` over whole days, from the stored sums in `team_days`. A row has either its team or its job.
CREATE OR REPLACE MACRO _team_days(lo, hi, step) AS TABLE
SELECT cluster, job, attempt, team, state, gpu_ms, chronic IS TRUE AS chronic
FROM _files_team_days(lo // 1000, hi // 1000 - 1) WHERE _within(time, lo, hi)
UNION ALL
SELECT cluster, job, attempt, NULL, state, _measured_ms(cluster, state, gpu_ms), chronic IS TRUE
FROM (FROM _pending_ledger_hours() UNION ALL FROM _pending_ledger())
WHERE _within(time, lo, hi)
UNION ALL
SELECT cluster, job, attempt, NULL, 'granted', _gpu_ms(gpus, origin_ms, start_ms, end_ms), false
FROM _granted(lo, hi) WHERE is_open
