-- The parts of one kind on which each node depended at a moment, or when its wiring was first known.
CREATE OR REPLACE MACRO _wired(wanted, moment) AS TABLE
SELECT DISTINCT host, part, via
FROM (SELECT *, greatest(moment::TIMESTAMPTZ, known_time) AS asked_time FROM stored.wires WHERE kind = wanted)
WHERE start_time <= asked_time AND coalesce(end_time > asked_time, true)
