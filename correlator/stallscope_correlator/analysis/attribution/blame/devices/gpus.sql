-- Each GPU at work. An idle one shows no trouble, and so is no witness that its rack or feed is sound.

SELECT
    node, 'gpu' AS kind, gpu AS part, NULL::VARCHAR[] AS via, min(job) AS holder,
    avg(coalesce(((clock_reasons & '0x60'::INT) > 0)::INT, (temperature_c >= 83)::INT)) AS hot,
    avg(((clock_reasons & '0x88'::INT) > 0)::INT) AS braked,
    1 - avg(busy) AS late,
    1 - avg(clock_share) AS slow,
    1 - avg(power_limit_w) / max(max(power_limit_w)) OVER (PARTITION BY max(default_power_limit_w)) AS limited
FROM gpu_work
WHERE t >= $since AND t < $until
GROUP BY node, gpu
HAVING avg(busy) >= 0.1
ORDER BY node, part
