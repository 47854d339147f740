-- Whether a row of `TABLE_over` reaches into a stretch of time. Adding an interval to each would consult a calendar.
CREATE OR REPLACE MACRO _during(moment, resolution_s, first_time, last_time) AS
epoch_us(moment) + resolution_s * 1_000_000::BIGINT > epoch_us(first_time) AND moment <= last_time
