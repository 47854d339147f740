-- The time spans in which each GPU was reported.
CREATE OR REPLACE MACRO _gpu_spans() AS TABLE
SELECT node, gpu, first_time, time AS last_time FROM _files_gpu_seen(0, 2**37) WHERE gpu IS NOT NULL
UNION ALL
SELECT node, gpu, min(time), max(time) FROM _pending_gpu() WHERE gpu IS NOT NULL GROUP BY node, gpu, epoch_ms(time) // 60000
