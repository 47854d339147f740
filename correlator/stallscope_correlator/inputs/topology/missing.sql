-- Each node in scope, and which of the topology, the agents and the schedulers know it.
WITH known AS (
    SELECT node, 'topology' AS side FROM wiring
    WHERE coalesce(epoch(start_time), 0) <= $at AND coalesce(epoch(end_time) > $at, true)
    UNION
    SELECT node, 'scheduler' FROM node_states
    WHERE epoch(start_time) <= $at AND coalesce(epoch(end_time) > $at, true)
    UNION
    SELECT unnest($agents::VARCHAR[]), 'agent'
),
scope AS (SELECT short_name(unnest($hosts::VARCHAR[])) AS name)
SELECT min(node), list(DISTINCT side)
FROM known
WHERE NOT EXISTS (FROM scope) OR short_name(node) IN (FROM scope)
GROUP BY short_name(node)
