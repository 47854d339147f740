CREATE OR REPLACE MACRO capacity(since, until) AS TABLE
SELECT * EXCLUDE (bucket) FROM query(_piece('_capacity', _ms(since), _ms(until), NULL))
