-- The GPU jobs that were submitted in a range. Only one that started has a wait.
CREATE OR REPLACE MACRO _submitted(since, until) AS TABLE
SELECT *, if(start_time >= submit_time, epoch(start_time) - epoch(submit_time), NULL) AS wait_s
FROM _files_jobs(_ms(since) // 1000, _ms(until) // 1000)
WHERE gpus > 0 AND _within(submit_time, _ms(since), _ms(until))
