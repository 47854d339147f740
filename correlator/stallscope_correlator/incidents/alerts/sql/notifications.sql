-- What has been notified from `$since` on, and all that was earlier for the incidents in `$firing`.
--: tables = ["notifications"]
SELECT * REPLACE (seconds(start_time) AS start_time, seconds(end_time) AS end_time)
FROM notifications
WHERE live AND list_contains($severities, severity)
    AND (seconds(start_time) >= $since OR list_contains($firing, incident))
ORDER BY start_time, incident, status, severity
