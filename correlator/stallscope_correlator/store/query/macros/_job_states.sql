-- One job's GPU time by attempt and state, over the whole minutes that a range reaches into.
CREATE OR REPLACE MACRO _job_states(id, since, until) AS TABLE
SELECT cluster, attempt, state, chronic, sum(gpu_ms) AS gpu_ms
FROM usage(_minute_before(since), _minute_after(until))
WHERE job = id
GROUP BY ALL
