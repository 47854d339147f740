$daily_loads
