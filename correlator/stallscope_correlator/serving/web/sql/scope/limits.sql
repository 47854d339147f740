SELECT
    count(*) AS nodes, coalesce(max(in_all) - count(*), 0) AS nodes_left_out, (SELECT count(*) FROM _latest()) AS fleet,
    _mark('raw_from') AS raw_from, _mark('minutes_from') AS minutes_from
FROM hosts
