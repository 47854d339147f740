-- The incidents on the same part before each of some, the latest first.
--: tables = ["incidents"]
SELECT this.id AS incident, earlier.id, earlier.cause, seconds(earlier.start_time) AS start_time
FROM incidents AS this JOIN incidents AS earlier USING (part_kind, part)
WHERE list_contains($ids, this.id) AND earlier.start_time < this.start_time
    AND earlier.phase NOT IN ('merged', 'withdrawn')
ORDER BY earlier.start_time DESC
