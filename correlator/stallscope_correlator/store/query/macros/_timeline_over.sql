-- The timeline in a range: by the second, or by the minute if the step is as long or the seconds are gone.
CREATE OR REPLACE MACRO _timeline_over(since, until, step) AS TABLE
WITH seconds AS NOT MATERIALIZED (
    FROM _files_timeline(if(_resolution(_ms(since) // 1000, 0, step) = 1, _ms(since) // 1000, NULL), _ms(until) // 1000)
    WHERE _resolution(_ms(since) // 1000, 0, step) = 1
    UNION ALL
    FROM _pending_timeline() WHERE _resolution(_ms(since) // 1000, 0, step) > 1
)
SELECT time, cluster, job, attempt, state, progress, gpus, utilisation, sm_active, tensor_work, 1 AS seconds FROM seconds
WHERE _within(time, _ms(since), _ms(until))
UNION ALL
SELECT time, cluster, job, attempt, state, progress, gpus, utilisation, sm_active, tensor_work, seconds
FROM _files_timeline_minutes(_ms(since) // 1000 - 59, _ms(until) // 1000)
WHERE _resolution(_ms(since) // 1000, 0, step) > 1 AND _within(time, _ms(since) - 59999, _ms(until))
