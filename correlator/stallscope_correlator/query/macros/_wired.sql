-- The parts of one kind on which each node depended at a moment, or when its wiring was first known.
CREATE OR REPLACE MACRO _wired(wanted, moment) AS TABLE
SELECT DISTINCT short_name(node) AS host, part, via
FROM (
    SELECT *, greatest(moment::TIMESTAMPTZ, min(start_time) OVER (PARTITION BY node)) AS asked_time
    FROM wiring WHERE kind = wanted
)
WHERE start_time <= asked_time AND coalesce(end_time > asked_time, true)
