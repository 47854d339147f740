-- Feeds that have failed, or are at their limit. A failed one explains its overloaded twin. One that was merely well
-- used until its GPUs slowed down is not to blame.
--: tables = ["circuit", "parts"]

WITH circuits AS (
    SELECT
        unnest(if(kind = 'feed', [target, target || '/' || circuit], [target || '/' || circuit])) AS part,
        arg_max(power_w, t) AS watts, max(power_w) AS peak_watts, max(power_w) FILTER (t >= $until - 60) AS recent_peak,
        max(rated_w) AS own_rating, arg_max(current_ma / rated_ma, t) AS current_share,
        arg_max(tripped, t) AS tripped, arg_max(status, t) AS status
    FROM circuit
    GROUP BY target, kind, circuit
    HAVING max(t) >= $until - 120
),
rated AS (
    SELECT
        *, coalesce(rated_w, own_rating) AS rating, tripped = 1 OR (watts = 0 AND peak_watts > 0) AS failed,
        if(recent_peak >= 0.98 * rating, recent_peak, watts) AS recent_watts
    FROM circuits LEFT JOIN (SELECT part, min(rated_w) AS rated_w FROM parts WHERE kind = 'feed' GROUP BY part) USING (part)
)
SELECT part, if(failed, 2, coalesce(recent_watts / rating, current_share, 0.9)) AS strength, CASE
    WHEN tripped = 1 THEN 'its breaker tripped'
    WHEN failed THEN format('its load fell from {:,.1f} kW to nothing', peak_watts / 1000)
    WHEN recent_watts >= 0.9 * rating THEN format('it carried {:,.1f} of {:,.1f} kW', recent_watts / 1000, rating / 1000)
    WHEN current_share >= 0.9 THEN format('it carried {:.0f}% of its rated current', current_share * 100)
    WHEN status = 'critical' THEN 'its state is critical'
END AS story
FROM rated
