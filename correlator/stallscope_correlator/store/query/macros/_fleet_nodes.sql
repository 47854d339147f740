-- How many nodes have ever reported.
CREATE OR REPLACE MACRO _fleet_nodes() AS (SELECT count(*) FROM _latest())
