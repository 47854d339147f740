-- The latest `gpu_info` row of each GPU in each node.
CREATE OR REPLACE MACRO _gpu_descriptions() AS TABLE
SELECT * EXCLUDE (first_time) FROM (FROM _files_gpu_info_seen(0, 2**37) UNION ALL BY NAME FROM _pending_gpu_info())
QUALIFY row_number() OVER (PARTITION BY node, gpu ORDER BY time DESC) = 1
