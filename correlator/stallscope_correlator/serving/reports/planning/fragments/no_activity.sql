-- The columns of `activity`, without rows.
SELECT $since AS cut, 0 AS busy, 0 AS watched_hours, 0.0::DOUBLE AS kwh, 0 AS metered_hours WHERE false
