-- A node whose last row is older than this time counts as silent at `until`, which may lie in the future.
CREATE OR REPLACE MACRO _silent_before(until) AS least(until::TIMESTAMPTZ, now()) - to_seconds(_mark('silent_after_s'))
