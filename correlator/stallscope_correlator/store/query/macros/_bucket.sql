-- The start of the step that holds a millisecond. Without a step, everything is in bucket 0.
CREATE OR REPLACE MACRO _bucket(ms, step) AS if(step IS NULL, 0, epoch_ms(time_bucket(step, make_timestamp(ms * 1000))))
