-- What was last heard before this is silent at the end of a range, which may lie in the future.
CREATE OR REPLACE MACRO _silent_before(until) AS least(until::TIMESTAMPTZ, now()) - INTERVAL 30 SECONDS
