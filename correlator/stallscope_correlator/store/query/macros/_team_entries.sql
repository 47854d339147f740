-- `_entries`, from `team_days` between `day_lo` and `day_hi`.
CREATE OR REPLACE MACRO _team_entries(lo, day_lo, day_hi, hi) AS TABLE FROM query(if(
    day_lo < day_hi,
    concat_ws(
        ' UNION ALL BY NAME ',
        _piece('_entries', lo, day_lo, NULL), _piece('_team_days', day_lo, day_hi, NULL), _piece('_entries', day_hi, hi, NULL)
    ),
    'SELECT *, NULL::VARCHAR AS team ' || _piece('_entries', lo, hi, NULL)
))
