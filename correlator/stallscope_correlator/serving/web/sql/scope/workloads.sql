-- The names that `_cgroup_name` gives to the workloads of the chosen attempts.
CREATE OR REPLACE TEMP TABLE workloads AS
SELECT job AS name FROM chosen
UNION
SELECT workload FROM _files_grants($first_attempt, 2**37) SEMI JOIN chosen USING (cluster, job, attempt)
