-- A step, rounded up to whole minutes, which is the ledger's resolution.
CREATE OR REPLACE MACRO _whole_minutes(step) AS CASE
    WHEN NOT coalesce(epoch(step::INTERVAL) > 0, false) THEN error('the step must be a positive interval')
    WHEN epoch(step::INTERVAL) % 60 = 0 THEN step::INTERVAL
    ELSE to_minutes(ceil(epoch(step::INTERVAL) / 60)::BIGINT)
END
