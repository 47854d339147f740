-- A link that goes down again and again. A reboot takes it down up to three times.
--: tables = ["nic_flow", "rdma_port", "switch_port"]
--: owner = "fabric"
--: healthy_minutes = 30
--: bad_minutes = 4
--: suspect.rdma_port = "link_downs > 0"
--: suspect.nic_flow = "link_downs > 0"
--: suspect.switch_port = "link_downs > 0"

SELECT
    t, part_kind, part, node, NULL::VARCHAR AS device,
    CASE WHEN link_downs > 0 THEN finding(
        'warning', 'the link of ' || part || ' keeps going down',
        ['times down in the latest reading: ' || link_downs, 'since the counter was reset: ' || link_downs_total]
    ) END AS finding
FROM (
    SELECT t, 'port' AS part_kind, node || '/' || device AS part, node, up, link_downs, link_downs_total FROM rdma_port
    UNION ALL
    SELECT t, 'port', node || '/' || interface, node, NULL, link_downs, link_downs_total FROM nic_flow
    UNION ALL
    SELECT t, 'uplink', switch || '/' || port, NULL, up, link_downs, link_downs_total FROM switch_port
)
WHERE link_downs > 0 OR (link_downs = 0 AND up IS DISTINCT FROM 0)
