CREATE OR REPLACE MACRO usage(since, until) AS TABLE
SELECT * EXCLUDE (bucket) FROM query(_piece('_usage', _ms(since), _ms(until), NULL))
