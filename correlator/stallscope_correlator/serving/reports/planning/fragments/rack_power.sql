-- Each rack's draw in each slot of time.
FROM rack_power($since, $until, $resolution)
