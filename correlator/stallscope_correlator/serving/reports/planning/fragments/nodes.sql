-- A state without an end holds for as long as its scheduler has been heard from.
    SELECT
        cluster, node, node_states.state, reason, gpus, gpu_model, node_states.start_time, node_states.end_time,
        coalesce(node_states.end_time, seen_time, now()) AS known_until
    FROM node_states LEFT JOIN clusters USING (cluster)
    WHERE gpus > 0 AND $filter
