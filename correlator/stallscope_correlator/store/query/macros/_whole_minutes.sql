-- The ledger knows nothing finer than a minute, so a step is rounded up to whole ones.
CREATE OR REPLACE MACRO _whole_minutes(step) AS CASE
    WHEN NOT coalesce(epoch(step::INTERVAL) > 0, false) THEN error('the step must be a positive interval')
    WHEN epoch(step::INTERVAL) % 60 = 0 THEN step::INTERVAL
    ELSE to_minutes(ceil(epoch(step::INTERVAL) / 60)::BIGINT)
END
