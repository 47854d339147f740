-- RDMA ports' rows with their leaf and rail. A node's only leaf has all its ports, and an adapter stands for its rail.
CREATE OR REPLACE MACRO _wired_ports(since, until, step) AS TABLE
WITH wires AS (FROM _agents() JOIN _wired('leaf', until) USING (host)),
rails AS (SELECT node, via AS device, min(part) AS rail FROM _agents() JOIN _wired('rail', until) USING (host) GROUP BY ALL),
ports AS (SELECT DISTINCT node, device, interface FROM rdma_port_over(since, until, INTERVAL 1 HOUR)),
placed AS (
    SELECT
        node, device, min(rail) AS rail,
        coalesce(min(part) FILTER (via IN (device, interface)), if(count(DISTINCT part) = 1, min(part), NULL)) AS leaf
    FROM ports LEFT JOIN wires USING (node) LEFT JOIN rails USING (node, device)
    GROUP BY node, device
)
SELECT * REPLACE (coalesce(leaf, 'not in the topology') AS leaf, coalesce(rail, device) AS rail)
FROM rdma_port_over(since, until, step) LEFT JOIN placed USING (node, device)
