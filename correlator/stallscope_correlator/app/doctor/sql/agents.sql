-- What each agent last said of itself.
SELECT DISTINCT ON (node) node, version, clock_offset_ms, spooled_batches, lost_batches_total
FROM _files_agent({since}, {now})
WHERE time >= to_timestamp({since})
ORDER BY node, time DESC
