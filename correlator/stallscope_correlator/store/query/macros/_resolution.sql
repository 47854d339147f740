-- The seconds in one row of `TABLE_over`: by the range's length or the step, and coarser where retention has removed rows.
CREATE OR REPLACE MACRO _resolution(first_s, last_s, step) AS CASE
    WHEN first_s < _mark('minutes_from') OR coalesce(epoch(step::INTERVAL) >= 3600, last_s - first_s > 2 * 86400) THEN 3600
    WHEN first_s < _mark('raw_from') OR coalesce(epoch(step::INTERVAL) >= 60, last_s - first_s > 15 * 60) THEN 60
    ELSE 1
END
