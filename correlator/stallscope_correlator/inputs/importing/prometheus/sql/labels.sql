-- When each job that the exporter names was first seen.
CREATE TEMP TABLE labels AS
SELECT job AS label, epoch(min(start_time))::BIGINT AS began FROM imported_gpus WHERE job IS NOT NULL GROUP BY job
