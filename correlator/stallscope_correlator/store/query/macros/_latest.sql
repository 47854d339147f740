-- The time of each node's newest row.
CREATE OR REPLACE MACRO _latest() AS TABLE FROM stored.latest
