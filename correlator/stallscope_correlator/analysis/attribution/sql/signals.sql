-- One row for each second in which a job held a GPU, whether or not anything was measured.

CREATE OR REPLACE TEMP VIEW signals AS
SELECT *
FROM job_seconds
LEFT JOIN gpu_signals USING (job, t)
LEFT JOIN peer_signals USING (job, t)
LEFT JOIN workload_signals USING (job, t)
LEFT JOIN node_signals USING (job, t)
LEFT JOIN fabric_signals USING (job, t)
LEFT JOIN mount_signals USING (job, t)
LEFT JOIN event_signals USING (job, t);
