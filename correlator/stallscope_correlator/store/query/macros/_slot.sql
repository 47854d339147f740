-- The minute or hour that a row of `TABLE_over` belongs to. A raw row's time is the end of its second.
CREATE OR REPLACE MACRO _slot(moment, resolution_s) AS
make_timestamptz((epoch_us(moment) - if(resolution_s = 1, 1_000_000, 0)) // 60_000_000 * 60_000_000)
