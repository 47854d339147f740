-- When each version of the rules first gave a result in the range. Hours stand in where minutes are missing.
SELECT rules_version, greatest(coalesce(min(time) FILTER (is_minute), min(time)), $since) AS since
FROM (
    SELECT rules_version, time, true AS is_minute FROM stored.ledger WHERE time > $since - INTERVAL 1 MINUTE
    UNION ALL
    SELECT rules_version, time, false FROM stored.ledger_hours WHERE time >= $since AND time + INTERVAL 1 HOUR <= $until
)
WHERE time < $until AND rules_version IS NOT NULL
GROUP BY rules_version
ORDER BY since, rules_version
