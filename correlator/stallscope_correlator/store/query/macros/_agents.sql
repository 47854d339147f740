-- Each name under which telemetry is stored, with its short name. Joining this is faster than shortening every row.
CREATE OR REPLACE MACRO _agents() AS TABLE SELECT node, host FROM stored.agents
