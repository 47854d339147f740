-- A time, rounded down to a whole minute.
CREATE OR REPLACE MACRO _minute_before(moment) AS to_timestamp(_ms(moment) // 60000 * 60)
