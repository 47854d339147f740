CREATE OR REPLACE MACRO usage(since, until) AS TABLE
SELECT * EXCLUDE (bucket) FROM query('FROM _usage' || _arguments(since, until, NULL))
