-- The nodes and switches whose rows are read. The culprit's switches come first.
SELECT
    (SELECT count(*) FROM hosts WHERE position > $most_nodes) AS nodes_left_out,
    (SELECT list(node) FROM members) AS node,
    (
        SELECT list(part) FROM (
            SELECT part FROM wired WHERE kind IN ('leaf', 'spine') GROUP BY part
            ORDER BY part = split_part(coalesce($part, ''), '/', 1) DESC, bool_or(kind = 'leaf') DESC,
                if($in_order, part, NULL), hash(part)
            LIMIT $most_switches
        )
    ) AS switch
