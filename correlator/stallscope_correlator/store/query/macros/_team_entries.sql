-- `_entries`, from `team_days` between `day_lo` and `day_hi`.
CREATE OR REPLACE MACRO _team_entries(lo, day_lo, day_hi, hi) AS TABLE FROM query(if(
    day_lo < day_hi,
    concat_ws(
        ' UNION ALL BY NAME ',
        _macro_call('_entries', lo, day_lo, NULL), _macro_call('_team_days', day_lo, day_hi, NULL), _macro_call('_entries', day_hi, hi, NULL)
    ),
    'SELECT *, NULL::VARCHAR AS team ' || _macro_call('_entries', lo, hi, NULL)
))
