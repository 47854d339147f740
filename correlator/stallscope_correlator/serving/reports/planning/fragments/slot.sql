-- The minute that a row belongs to. A raw row's time is the end of its second.
time_bucket(INTERVAL 1 MINUTE, time - to_seconds((resolution_s = 1)::INT))
