time_bucket(INTERVAL 1 MINUTE, time - to_seconds((resolution_s = 1)::INT))
