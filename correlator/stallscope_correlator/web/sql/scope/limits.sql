SELECT count(*) AS nodes, _mark('raw_from') AS raw_from, _mark('minutes_from') AS minutes_from FROM members
