-- A setting that gives a number for each name, such as `prices`.
CREATE OR REPLACE MACRO _setting_map(name) AS _setting(name)::JSON::MAP(VARCHAR, DOUBLE)
