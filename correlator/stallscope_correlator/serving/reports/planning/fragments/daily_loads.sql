FROM daily_loads($since, $until, $mount_ratings, $resolution)
