-- One of the correlator's settings that dashboards need, as text. Only the SQL port has them.
CREATE OR REPLACE MACRO _setting(name) AS getvariable('shown_settings')::JSON ->> name
