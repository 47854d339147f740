-- The names under which one node's telemetry is stored.
CREATE OR REPLACE MACRO _agent(name) AS TABLE FROM _agents() WHERE host = short_name(name)
