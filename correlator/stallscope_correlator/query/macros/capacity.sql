CREATE OR REPLACE MACRO capacity(since, until) AS TABLE
SELECT * EXCLUDE (bucket) FROM _capacity(_ms(since), _ms(until), NULL::INTERVAL)
