-- When GPUs, rack power and storage bandwidth run out.
WITH history AS ($daily_loads)
FROM forecast(history)
