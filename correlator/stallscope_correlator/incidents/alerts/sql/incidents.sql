-- Some incidents, with times as Unix seconds.
--: tables = ["incidents"]
SELECT * REPLACE (
    seconds(start_time) AS start_time, seconds(end_time) AS end_time, seconds(detected_time) AS detected_time,
    seconds(notified_time) AS notified_time, seconds(seen_time) AS seen_time
)
FROM incidents
WHERE list_contains($ids, id)
