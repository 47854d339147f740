-- Installed GPU time in a range, by node and use.
CREATE OR REPLACE MACRO capacity(since, until) AS TABLE
SELECT * EXCLUDE (bucket) FROM query(_macro_call('_capacity', _ms(since), _ms(until), NULL))
