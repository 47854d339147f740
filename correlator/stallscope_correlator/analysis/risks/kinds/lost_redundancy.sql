-- A server that one more failed supply or feed would switch off.
--: tables = ["node_power"]
--: owner = "facilities"
--: healthy_minutes = 5

SELECT
    t, 'node' AS part_kind, coalesce(host, target) AS part, host AS node, NULL::VARCHAR AS device,
    CASE WHEN redundant = 0 THEN finding(
        'warning', 'the power supplies of ' || part || ' are no longer redundant',
        ['reported by ' || target, 'the server draws ' || kilowatts(power_w)]
    ) END AS finding
FROM node_power
WHERE redundant IS NOT NULL
