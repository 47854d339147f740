-- The daily series that the forecast is made from.
FROM daily_loads($since, $until, $mount_ratings, $resolution)
