-- The leaf and rail of each RDMA port in a range. A node's only leaf has all its ports.
CREATE OR REPLACE MACRO _port_places(since, until) AS TABLE
WITH wires AS (FROM _agents() JOIN _wired('leaf', until) USING (host)),
rails AS (SELECT node, via AS device, min(part) AS rail FROM _agents() JOIN _wired('rail', until) USING (host) GROUP BY ALL),
ports AS (SELECT DISTINCT node, device, interface FROM rdma_port_over(since, until, INTERVAL 1 HOUR))
SELECT
    node, device, coalesce(min(rail), device) AS rail,
    coalesce(min(part) FILTER (via IN (device, interface)), if(min(part) = max(part), min(part), NULL), 'no known leaf') AS leaf
FROM ports LEFT JOIN wires USING (node) LEFT JOIN rails USING (node, device)
GROUP BY node, device
