-- Whether a time lies between two Unix milliseconds.
CREATE OR REPLACE MACRO _within(moment, lo, hi) AS moment >= to_timestamp(lo / 1000) AND moment < to_timestamp(hi / 1000)
