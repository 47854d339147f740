-- Idle and underused GPU time. `rank_waste` does the ranking.
WITH grouped AS NOT MATERIALIZED (SELECT *, struct_pack($who) AS who FROM ($spent))
FROM (SELECT $who_columns * EXCLUDE (who) FROM rank_waste(grouped))
ORDER BY $period, rank, $by
