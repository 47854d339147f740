-- The start of the step in which a millisecond lies. Without a step, all of time is one.
CREATE OR REPLACE MACRO _bucket(ms, step) AS if(step IS NULL, 0, epoch_ms(time_bucket(step, make_timestamp(ms * 1000))))
