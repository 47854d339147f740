CREATE OR REPLACE MACRO _rack_loads(since, until, step) AS TABLE
WITH loads AS (FROM _feed_loads(since, until, step)) FROM _racks(loads)
