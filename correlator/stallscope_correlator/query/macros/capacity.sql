CREATE OR REPLACE MACRO capacity(since, until) AS TABLE
SELECT * EXCLUDE (bucket) FROM query('FROM _capacity' || _arguments(since, until, NULL))
