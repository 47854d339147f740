-- Those nodes as their agents name them. Where it is not known which GPUs the jobs held, all count.
CREATE OR REPLACE TEMP TABLE members AS
SELECT node, host, blamed, node NOT IN (SELECT node FROM held) AS is_whole
FROM _latest() JOIN hosts ON host = short_name(node)
WHERE position <= $most_nodes
