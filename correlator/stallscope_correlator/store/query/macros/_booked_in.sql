-- The stored ledger over the whole minutes that a range reaches into. Unlike `usage`, it lacks time that no agent saw.
CREATE OR REPLACE MACRO _booked_in(since, until) AS TABLE
FROM query(_macro_call('_booked', _ms(_minute_before(since)), _ms(_minute_after(until)), NULL))
