-- The parts that a node depends on now.
SELECT DISTINCT kind, part FROM _files_wiring(2**37, 2**37)
WHERE end_time IS NULL AND kind <> 'bmc' AND short_name(node) = $node
ORDER BY kind, part
