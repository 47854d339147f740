-- As it stood at the end of the range or, if it was not yet known then, when it first was.
    FROM (
        SELECT *, greatest($until - INTERVAL 1 SECOND, min(start_time) OVER (PARTITION BY kind, part)) AS moment
        FROM parts
    )
    WHERE start_time <= moment AND coalesce(end_time > moment, true)
