-- A time in Unix milliseconds. Infinite times are clamped.
CREATE OR REPLACE MACRO _ms(moment) AS
epoch_ms(least(greatest(moment::TIMESTAMPTZ, to_timestamp(0)), to_timestamp(1e11)))
