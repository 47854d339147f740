-- `usage_by`, added up by team, over the whole minutes that a range reaches into. That makes it much quicker to plan.
CREATE OR REPLACE MACRO _team_states(since, until, step) AS TABLE
FROM query('FROM _team_minutes' || _arguments(_minute_before(since), _minute_after(until), _whole_minutes(step)))
