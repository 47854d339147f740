FROM usage_by($since, $until, $step) AS steps ASOF JOIN ($periods) ON greatest(steps.time, $since) >= period
