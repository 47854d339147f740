-- A cable or optic whose errors recur. A link that is down, or a counter at its maximum, does not count as healthy.
--: tables = ["nic_flow", "rdma_port", "switch_port"]
--: owner = "fabric"
--: healthy_minutes = 30
--: bad_minutes = 5
--: suspect.rdma_port = "link_errors > 0"
--: suspect.nic_flow = "link_errors > 0"
--: suspect.switch_port = "link_errors > 0"

SELECT
    t, part_kind, part, node, NULL::VARCHAR AS device,
    CASE WHEN link_errors > 0 THEN finding(
        'warning', 'the link of ' || part || ' keeps having errors',
        ['new errors in the latest reading: ' || link_errors, 'since the counters were reset: ' || link_errors_total]
    ) END AS finding
FROM (
    SELECT t, 'port' AS part_kind, node || '/' || device AS part, node, up, link_errors, link_errors_total
    FROM rdma_port
    UNION ALL
    SELECT t, 'port', node || '/' || interface, node, NULL, link_errors, link_errors_total FROM nic_flow
    UNION ALL
    SELECT t, 'uplink', switch || '/' || port, NULL, up, link_errors, link_errors_total FROM switch_port
)
WHERE link_errors > 0 OR (link_errors = 0 AND up IS DISTINCT FROM 0)
