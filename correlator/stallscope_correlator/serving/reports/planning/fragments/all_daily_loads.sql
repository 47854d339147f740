-- `daily_loads` as a query of its own, for sentences.
$daily_loads
