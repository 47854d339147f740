-- Each step of the accounts, with the start of the part of the range that holds it.
    SELECT time, cut
    FROM range(time_bucket($step, $since), $until, $step) AS steps(time)
    ASOF JOIN (SELECT unnest($cuts) AS cut) ON greatest(time, $since) >= cut
