-- A time as text, in UTC.
CREATE OR REPLACE MACRO _utc(moment) AS strftime(moment::TIMESTAMPTZ::TIMESTAMP, '%Y-%m-%d %H:%M:%S UTC')
