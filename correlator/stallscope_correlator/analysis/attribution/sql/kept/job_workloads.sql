-- The cgroups and processes through which each job was on each node in each second.

SELECT t, job, node, workload
FROM node_looks
JOIN (SELECT DISTINCT node, layout, job, workload FROM seating WHERE workload IS NOT NULL) USING (node, layout)
