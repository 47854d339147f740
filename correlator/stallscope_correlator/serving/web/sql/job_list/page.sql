-- One page of the matching attempts.
SELECT * EXCLUDE (ledger)
FROM matching
ORDER BY
    CASE $sort WHEN 'lost' THEN lost_gpu_seconds WHEN 'size' THEN gpu_seconds END DESC NULLS LAST,
    start_time DESC NULLS LAST, job, cluster, attempt
LIMIT $limit OFFSET $offset
