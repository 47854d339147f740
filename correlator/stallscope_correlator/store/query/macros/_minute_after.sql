-- A time, rounded up to a whole minute.
CREATE OR REPLACE MACRO _minute_after(moment) AS to_timestamp((_ms(moment) + 59999) // 60000 * 60)
