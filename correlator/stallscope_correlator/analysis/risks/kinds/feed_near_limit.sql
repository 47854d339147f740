-- A feed, phase or breaker past the device's own warning level, or else 80% of its rating, over a whole minute.
--: tables = ["circuit", "parts"]
--: owner = "facilities"
--: healthy_minutes = 10

WITH rated AS (
    SELECT part, max(rated_w) AS stated_w FROM parts WHERE kind = 'feed' GROUP BY part
),
loads AS (
    SELECT
        minute_end(t) AS t, target, kind, circuit, avg(power_w) AS w, avg(current_ma) AS ma,
        nullif(max(rated_w), 0) AS own_w, nullif(max(rated_ma), 0) AS own_ma,
        nullif(max(warning_w), 0) AS own_warning_w, nullif(max(warning_ma), 0) AS own_warning_ma,
        nullif(max(critical_w), 0) AS own_critical_w, nullif(max(critical_ma), 0) AS own_critical_ma
    FROM circuit
    WHERE kind <> 'outlet'
    GROUP BY ALL
),
limited AS (
    SELECT
        loads.*,
        coalesce(named.stated_w, if(kind = 'feed', whole.stated_w, NULL), own_w) AS rating_w,
        least(own_critical_w, rating_w) AS overload_w, least(own_critical_ma, own_ma) AS overload_ma,
        least(coalesce(own_warning_w, 0.8 * overload_w), overload_w) AS limit_w,
        least(coalesce(own_warning_ma, 0.8 * overload_ma), overload_ma) AS limit_ma,
        greatest(w / limit_w, ma / limit_ma) AS load
    FROM loads
    LEFT JOIN rated AS named ON named.part = target || '/' || circuit
    LEFT JOIN rated AS whole ON whole.part = target
)
SELECT
    t, 'feed' AS part_kind, target AS part, NULL::VARCHAR AS node, kind || ' ' || circuit AS device,
    CASE WHEN load >= 1 THEN finding(
        if(w >= overload_w OR ma >= overload_ma, 'critical', 'warning'),
        device || ' of ' || target || if(w >= overload_w OR ma >= overload_ma, ' is overloaded', ' is near its limit'),
        [
            'power: ' || kilowatts(w) || ' (limit ' || kilowatts(limit_w) || ')',
            'current: ' || amperes(ma) || ' (limit ' || amperes(limit_ma) || ')'
        ]
    ) END AS finding
FROM limited
WHERE load >= 1 OR load < 0.95
