-- Allocated GPU time in a range, by attempt, node and state.
CREATE OR REPLACE MACRO usage(since, until) AS TABLE
SELECT * EXCLUDE (bucket) FROM query(_macro_call('_usage', _ms(since), _ms(until), NULL))
