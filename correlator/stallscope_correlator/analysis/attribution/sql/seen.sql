-- The seconds in which each node's GPUs were looked at. Telemetry is visible here as views with `t`, the second that a
-- row describes.

-- Nobody can list the processes of a GPU that is lost, but a job may hold it all the same.
CREATE OR REPLACE TEMP VIEW gpu_looks AS
SELECT node, t, gpu, workload FROM gpu_holder UNION ALL SELECT node, t, gpu, NULL FROM gpu WHERE lost = 1;

CREATE OR REPLACE TEMP TABLE seen AS
SELECT node, t, sum(hash(gpu, workload)) AS fingerprint FROM gpu_looks GROUP BY node, t;
