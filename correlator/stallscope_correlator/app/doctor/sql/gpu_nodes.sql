-- The nodes that a scheduler lists with GPUs, or that have just shown one.
SELECT node FROM _expected(to_timestamp({now}))
WHERE gpus > 0 OR node IN (SELECT node FROM _files_gpu({since}, {now}))
