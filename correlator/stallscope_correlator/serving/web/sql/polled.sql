-- A poll's reading stands until the next, but never so long that a device which stopped answering looks measured.
SELECT * EXCLUDE (holds_s)
    REPLACE (time + to_seconds(unnest(range(0, if(resolution_s = 1, holds_s, 1), $step_s))) AS time)
FROM (
    SELECT *, least($hold_s, epoch(lead(time) OVER (PARTITION BY device ORDER BY time) - time))::INT AS holds_s
    FROM ({readings})
)
