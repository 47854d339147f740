-- GPUs that are installed, held and queued for, from one change to the next, so that peaks are exact.
    WITH spans AS (FROM demand_spans($since, $until) WHERE $filter),
    changes AS (
        SELECT * EXCLUDE (start_time, end_time), unnest([start_time, end_time]) AS time, unnest([1, -1]) AS sign FROM spans
        UNION ALL BY NAME
        SELECT *, if(time < $until, 1, -len($cuts)) AS next_cut
        FROM (SELECT DISTINCT $fleet FROM spans), (SELECT unnest(list_append($cuts, $until)) AS time)
    ),
    in_order AS (
        SELECT $fleet, time, sum(next_cut) AS next_cut, sum(sign * COLUMNS('installed|available|running|queued')) AS '\0'
        FROM changes
        GROUP BY $fleet, time
        ORDER BY hash($fleet), time
    ),
    -- Each group's changes add up to zero, so the running sums need no partitions. A window with neither partitions nor
    -- an order of its own keeps the order of its input, and is much quicker.
    levels AS (
        SELECT
            $fleet, sum(next_cut) OVER onwards AS cut_number, (epoch_ms(lead(time) OVER ()) - epoch_ms(time)) / 1000 AS seconds,
            round(coalesce(sum(COLUMNS('installed|available|running|queued')) OVER onwards, 0), 6) AS '\0'
        FROM in_order
        WINDOW onwards AS (ROWS UNBOUNDED PRECEDING)
    )
    SELECT
        $fleet, $cuts[cut_number::BIGINT] AS cut, installed, available, running, sum(seconds) AS level_s,
        sum(queued * seconds) AS queued_gpu_s, max(running + queued) AS peak,
        sum(if(running + queued > available, seconds, 0)) AS short_s
    FROM levels
    WHERE seconds > 0
    GROUP BY $fleet, cut_number, installed, available, running
