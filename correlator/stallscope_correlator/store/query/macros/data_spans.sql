-- The parts of a range that have data: `recorded` by any means, or `measured` on the GPUs. Means are over these.
CREATE OR REPLACE MACRO data_spans(since, until) AS TABLE
FROM query(_macro_call(
    '_data_spans', _ms(since), _ms(until), if(_ms(until) - _ms(since) <= 2 * 86400000, INTERVAL 1 MINUTE, INTERVAL 1 HOUR)
))
