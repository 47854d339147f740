-- Each rack's draw and limits in each step, from its feeds' meters.
CREATE OR REPLACE MACRO _rack_loads(since, until, step) AS TABLE
WITH loads AS (FROM _feed_loads(since, until, step)) FROM _sum_feeds_by_rack(loads)
