-- Whether a row of `TABLE_over` overlaps a time span. It compares microseconds, because adding intervals is slow.
CREATE OR REPLACE MACRO _during(moment, resolution_s, first_time, last_time) AS
epoch_us(moment) + resolution_s * 1_000_000::BIGINT > epoch_us(first_time) AND moment <= last_time
