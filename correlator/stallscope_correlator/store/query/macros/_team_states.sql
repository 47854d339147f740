-- `usage_by`, added up by team, over the whole minutes that a range reaches into. That makes it much quicker to plan.
CREATE OR REPLACE MACRO _team_states(since, until, step) AS TABLE
FROM query(_macro_call('_team_minutes', _ms(_minute_before(since)), _ms(_minute_after(until)), _whole_minutes(step)))
