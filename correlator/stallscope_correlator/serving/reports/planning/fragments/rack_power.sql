FROM rack_power($since, $until, $resolution)
