-- The nodes of the attempts that the infrastructure ended.
SELECT cluster, job, attempt, node FROM grants SEMI JOIN ($killed) USING (cluster, job, attempt)
