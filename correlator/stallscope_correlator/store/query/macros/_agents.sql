-- Each name under which telemetry is stored, with its short form. Joining this spares shortening it in every row.
CREATE OR REPLACE MACRO _agents() AS TABLE SELECT node, host FROM stored.agents
